"""One use of a place: what the model asked to run, and what that comes to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aidaemon.core.errors import InvalidInput
from aidaemon.core.packages import Package
from aidaemon.core.tools import ToolContext
from aidaemon.features.scripts.files import Script
from aidaemon.features.scripts.place import Place
from aidaemon.net.proxy.permit import ANY_HOST, Permit, Secret, host_pattern, hosts_in

Reach = Literal["sandbox", "network", "host"]


@dataclass(frozen=True)
class Call:
    place: Place
    context: ToolContext
    # As the owner is shown it. Empty if it only installs.
    command: str = ""
    script: Script | None = None
    access: Reach = "sandbox"
    hosts: tuple[str, ...] = ()
    reveal: tuple[str, ...] = ()
    packages: tuple[Package, ...] = ()
    # In place of sandbox.timeout_secs.
    seconds: float = 0
    background: bool = False
    # None works on this machine, although the config asks for one.
    no_sandbox: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "hosts", tuple(dict.fromkeys(map(host_pattern, self.hosts))))
        if unknown := set(self.reveal) - {*self.place.secrets, *self.place.settings}:
            known = ", ".join(self.place.secrets) or "none"
            raise InvalidInput(
                f"{min(unknown)[:80]} is no secret of {self.place.title}, which has {known}. The "
                "owner sets one with `aidaemon secrets set SKILL NAME`, never in a chat."
            )

    @property
    def home(self) -> Path:
        return self.context.home or self.place.home

    @property
    def leaves_sandbox(self) -> bool:
        return self.access == "host" and self.place.confined

    @property
    def is_from_elsewhere(self) -> bool:
        """A script of a skill that is not the project's own. It only reads the repository."""
        return bool(self.script and self.place.skill and not self.place.skill.project)

    @property
    def source(self) -> str:
        """What its output is marked with, once it has had the network."""
        own = self.place.skill and not self.asks_any_host
        return self.skill_mark if own else "terminal"

    @property
    def skill_mark(self) -> str:
        return f"script:{self.place.key}"

    @property
    def exposed(self) -> bool:
        """Whether a stranger's text, other than its own skill's output, may have prompted it."""
        return not self.context.untrusted_sources <= {self.source}

    @property
    def asks_any_host(self) -> bool:
        """Beyond what its skill declares."""
        return self.access == "host" or (
            ANY_HOST in self.hosts or (self.access == "network" and not self.hosts)
        )

    @property
    def any_host(self) -> bool:
        return self.asks_any_host or bool(self.script and self.place.needs.network)

    @property
    def asked_hosts(self) -> tuple[str, ...]:
        """With the whole network, a secret still goes only where the command says."""
        named = hosts_in(self.command) if self.any_host and self.placeholders else ()
        return tuple(dict.fromkeys(h for h in (*self.hosts, *named) if h != ANY_HOST))

    @property
    def allowed_hosts(self) -> tuple[str, ...]:
        """Those that need no question of their own."""
        named = self.place.named_hosts if self.script else ()
        return (*self.place.standing_hosts(self.context.granted), *named)

    @property
    def reached_hosts(self) -> tuple[str, ...]:
        """After a stranger's text, a job that asks for no network gets none."""
        unasked = self.exposed and not (self.hosts or self.any_host or self._has_own_hosts)
        return () if unasked else tuple(dict.fromkeys([*self.asked_hosts, *self.allowed_hosts]))

    @property
    def revealed(self) -> tuple[str, ...]:
        """The secrets that it gets as they are."""
        place = self.place
        if not place.confined:
            return tuple(place.secrets)
        return tuple(n for n in place.secrets if n in self.reveal or self.may_hold(n))

    @property
    def placeholders(self) -> tuple[str, ...]:
        revealed = self.revealed
        return tuple(name for name in self.place.secrets if name not in revealed)

    @property
    def permit(self) -> Permit:
        hosts, place = self.reached_hosts, self.place
        secrets = (
            Secret(name, placeholder, value, hosts)
            for name in self.placeholders
            for placeholder, value in place.mask(name).values.items()
        )
        return Permit((*hosts, *([ANY_HOST] if self.any_host else [])), tuple(secrets))

    def may_hold(self, name: str) -> bool:
        """Only an approved script may for good: a command is the model's own code."""
        granted = self.place.reveal_grant(name).key in self.context.granted
        return bool(self.script) and (granted or name in self.place.needs.revealed)

    @property
    def _has_own_hosts(self) -> bool:
        return bool(self.script and self.place.hosts)
