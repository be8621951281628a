"""Who may write to the default agent in private on a channel, and who of them is an owner."""

import re
from dataclasses import dataclass
from typing import Any

from aidaemon.features.moving.openclaw.config import dig, load
from aidaemon.features.moving.openclaw.source import Source

# Keys under `channels` that are no channel.
_SHARED = ("defaults", "modelByChannel")
# A variable alone switches these on.
_BY_VARIABLE = {"telegram": "TELEGRAM_BOT_TOKEN", "slack": "SLACK_BOT_TOKEN"}


@dataclass(frozen=True)
class People:
    users: list[str]
    owners: list[str]
    is_open: bool


def channels(source: Source) -> list[str]:
    named = [name for name in source.get("channels") or {} if name not in _SHARED]
    implied = [name for name, variable in _BY_VARIABLE.items() if variable in source.variables]
    return list(dict.fromkeys(named + implied))


def accounts(source: Source, channel: str) -> dict[str, dict[str, Any]]:
    """Each with what it inherits. The default one comes first."""
    common = source.get("channels", channel) or {}
    named = {name: common | own for name, own in common.get("accounts", {}).items()}
    if not named or any(map(common.get, ("botToken", "tokenFile", "accessToken"))):
        named.setdefault("default", common)
    first = common.get("defaultAccount", "default")
    return dict(sorted(named.items(), key=lambda item: item[0] != first))


def people(source: Source, channel: str, account: str) -> People:
    settings = accounts(source, channel)[account]
    policy = settings.get("dmPolicy") or dig(settings, "dm", "policy") or "pairing"
    if policy == "disabled" or dig(settings, "dm", "enabled") is False:
        return People([], [], is_open=False)
    entries = settings.get("allowFrom", dig(settings, "dm", "allowFrom")) or []
    listed = [user for entry in entries for user in _members(source, channel, str(entry))]
    paired = _paired(source, channel, account) if policy == "pairing" else []
    elsewhere = {plain_id(channel, peer["id"]) for peer in _bound(source, channel, account) if peer}
    ids = dict.fromkeys(plain_id(channel, user) for user in listed + paired)
    users = [user for user in ids if user != "*" and user not in elsewhere]
    is_open = "*" in ids
    if named := [str(o) for o in source.get("commands", "ownerAllowFrom") or [] if o != "*"]:
        owners = [plain_id(channel, owner) for owner in named]
        # An open door lets the owners in too.
        users += [o for o in owners if is_open and ":" not in o.lstrip("@") and o not in users]
        return People(users, [user for user in users if user in owners], is_open)
    return People(users, users if len(users) == 1 and not is_open else [], is_open)


def everyone(source: Source) -> People:
    """As accounts, such as "telegram:123", also on the channels that can't come."""
    users, owners, is_open = [], [], source.is_damaged
    for channel in channels(source):
        own = [a for a in accounts(source, channel) if not serves_another_agent(source, channel, a)]
        for account in own:
            known = people(source, channel, account)
            users += [f"{channel}:{user}" for user in known.users]
            # The only user of a second bot may well be somebody else.
            if account == own[0] or source.get("commands", "ownerAllowFrom"):
                owners += [f"{channel}:{owner}" for owner in known.owners]
            is_open = is_open or known.is_open
    return People(users, owners, is_open)


def serves_another_agent(source: Source, channel: str, account: str) -> bool:
    return None in _bound(source, channel, account)


def plain_id(channel: str, user: object) -> str:
    prefix = rf"(?i)^(({re.escape(channel)}{'|tg' * (channel == 'telegram')}):)?(user:)?"
    plain = re.sub(prefix, "", str(user).strip())
    return plain.strip("<@>").upper() if channel == "slack" and ":" not in plain else plain


def _members(source: Source, channel: str, entry: str) -> list[str]:
    if not entry.startswith("accessGroup:"):
        return [entry]
    group = source.get("accessGroups", entry.removeprefix("accessGroup:"))
    if dig(group, "type") != "message.senders":
        return [entry]
    return [str(user) for key in ("*", channel) for user in dig(group, "members", key) or []]


def _paired(source: Source, channel: str, account: str) -> list[str]:
    rows = source.tables["channel_pairing_allow_entries"]
    paired = [r["entry"] for r in rows if (r["channel_key"], r["account_id"]) == (channel, account)]
    if source.tables["config_machine_state"] or rows:
        # Files that outlived the move to SQLite may name someone who was since removed.
        return paired
    for stem in [f"{channel}-{account}", *([channel] if account == "default" else [])]:
        file = source.folder / "credentials" / f"{stem}-allowFrom.json"
        paired += load(file).get("allowFrom", [])
    return paired


def _bound(source: Source, channel: str, account: str) -> list[dict[str, str] | None]:
    """The peers that go to other agents, and None if the whole account does."""
    return [
        match.get("peer")
        for binding in source.get("bindings") or []
        if (match := binding["match"])["channel"] == channel
        and binding["agentId"].lower() != source.agent
        and match.get("accountId", "default") in (account, "*")
    ]
