"""What an owner can allow one unattended job for good, although it reads strangers' text."""

from aidaemon.core.people import Grant
from aidaemon.features.scripts.call import Call


def needs_of(call: Call) -> tuple[Grant, ...]:
    """Empty for a call that must be asked about each time."""
    place = call.place
    if call.asks_any_host or call.reveal or call.packages or not call.command:
        return ()
    if call.script:
        # Its approved code may reach what the skill declares.
        hosts = [host for host in call.asked_hosts if host not in call.allowed_hosts]
        label = f"run {call.script.path} of {place.title} ({place.hash[:8]})"
        needs = [Grant(f"run:{place.grant.key}:{call.script.path}", label)]
    elif place.confined and not (place.readable or place.writable):
        hosts, needs = list(call.reached_hosts), []
    else:
        return ()
    kind = "scripts" if call.script else "commands"
    who = f"the {kind} of {place.title}" if place.skill else place.title
    # With its secrets, whose real values go to the hosts that it reaches.
    start = f"reach:{kind}:{place.grant.key if place.skill else ''}"
    secrets = "".join(f" with {name}" for name in call.placeholders)
    needs += [Grant(f"{start}:{host}", f"let {who} reach {host}{secrets}") for host in hosts]
    return (*needs, place.grant) if needs and place.needs_grant else tuple(needs)
