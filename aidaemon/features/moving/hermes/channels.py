"""Chat platforms, and who may write there."""

import re
from pkgutil import resolve_name
from typing import Any

from pydantic import SecretStr

from aidaemon.channels import PLATFORMS
from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found, Value
from aidaemon.features.moving.hermes.home import Home, is_on, listed, table
from aidaemon.features.moving.hiding import secrets_in

# Each with the variable that turns it on.
_ELSEWHERE = {
    "discord": "DISCORD_BOT_TOKEN",
    "whatsapp": "WHATSAPP_ENABLED",
    "signal": "SIGNAL_ACCOUNT",
    "email": "EMAIL_ADDRESS",
    "sms": "TWILIO_ACCOUNT_SID",
    "mattermost": "MATTERMOST_TOKEN",
    "homeassistant": "HASS_TOKEN",
    "dingtalk": "DINGTALK_CLIENT_ID",
    "feishu": "FEISHU_APP_ID",
    "wecom": "WECOM_BOT_ID",
    "weixin": "WEIXIN_TOKEN",
    "bluebubbles": "BLUEBUBBLES_SERVER_URL",
    "qqbot": "QQ_APP_ID",
}
_MATRIX = ("platforms/matrix", "matrix")
_PAIR = "Let each person in with `aidaemon pair`."


def read(home: Home, found: Found) -> None:
    if home.is_damaged:
        why = "config.yaml, which can't be read, may turn one off or keep someone out."
        found.leave("setting", "channels", why)
        return
    legacy: dict[str, Any] = {}
    with found.reading("file", "gateway.json"):
        legacy = table(home.json("gateway.json").get("platforms"))
        found.secrets += secrets_in(legacy)
    # Later ones win.
    layers = [legacy, table(home.table("gateway").get("platforms")), home.table("platforms")]
    for name in dict.fromkeys([*PLATFORMS, *_ELSEWHERE, *(key for one in layers for key in one)]):
        section: dict[str, Any] = {}
        for one in [*(table(layer.get(name)) for layer in layers), home.table(name)]:
            section |= one | table(one.get("extra"))
        with found.reading("setting", name):
            (_bring if name in PLATFORMS else _list)(home, found, name, section)


def _list(home: Home, found: Found, name: str, section: dict[str, Any]) -> None:
    switch = home.variable(_ELSEWHERE.get(name, ""))
    if switch.lower() not in ("", "false", "0", "no") or is_on(section.get("enabled")):
        found.leave("setting", name, "aidaemon has no such channel.")
        # Its owner's chats can still come.
        if len(users := _users(home, name, section)) == 1:
            found.owners.add(f"{name}:{users[0]}")


def _bring(home: Home, found: Found, name: str, section: dict[str, Any]) -> None:
    given = _users(home, name, section)
    pattern = resolve_name(PLATFORMS[name]).user_id_pattern
    users = [user for user in given if re.fullmatch(pattern, user)]
    admins = [user for user in listed(section.get("allow_admin_from")) if user in users]
    # Here the only user of a channel is its owner, so one who wasn't that there has to pair.
    if len(users) == 1 and not admins and (section.get("allow_admin_from") or users != given):
        users = []
    found.owners.update(f"{name}:{user}" for user in (users if len(users) == 1 else admins))
    if not (keys := _keys(home, name, section)):
        return
    if not is_on(section.get("enabled", True)):
        raise InvalidInput("It is turned off there.")
    found.add_channel(name, keys, users, admins)
    prefix = name.upper()
    switches = (f"{prefix}_ALLOW_ALL_USERS", "GATEWAY_ALLOW_ALL_USERS")
    if "*" in given or any(is_on(home.env.get(switch)) for switch in switches):
        found.leave("setting", f"{name}: allow all", f"Nobody gets in unnamed here. {_PAIR}")
    if others := [user for user in given if user not in (*users, "*")]:
        why = f"They are no ids, or would have become the owner. {_PAIR}"
        found.leave("setting", f"{name}: {', '.join(others)}", why)
    in_groups = (home.env.get(f"{prefix}_GROUP_ALLOWED_{who}") for who in ("USERS", "CHATS"))
    if any(in_groups) or section.get("group_allow_from"):
        why = f"Here, whoever may write in a group may also write in private. {_PAIR}"
        found.leave("setting", f"{name}: users of groups", why)


def _keys(home: Home, name: str, section: dict[str, Any]) -> dict[str, Value]:
    variable = "MATRIX_ACCESS_TOKEN" if name == "matrix" else f"{name.upper()}_BOT_TOKEN"
    token = home.key(variable) or str(section.get("token") or "")
    if name == "matrix":
        encrypted = token and any(any(home.folder.glob(f"{at}/store/*")) for at in _MATRIX)
        if encrypted or (home.variable("MATRIX_PASSWORD") and not token):
            raise InvalidInput(
                "aidaemon needs a login of its own, since a device's encryption keys can't come. "
                "docs/matrix.md shows how to get one."
            )
        server = home.variable("MATRIX_HOMESERVER") or section.get("homeserver", "")
        return {"homeserver": server, "access_token": SecretStr(token)} if token else {}
    if not token:
        return {}
    if name == "slack":
        if "," in token:
            raise InvalidInput("It serves several workspaces, and aidaemon serves one.")
        return {"bot_token": SecretStr(token), "app_token": SecretStr(home.key("SLACK_APP_TOKEN"))}
    # Hermes appends the token to it, so it ends in /bot.
    own = {"api_url": str(url).removesuffix("/bot")} if (url := section.get("base_url")) else {}
    return {"bot_token": SecretStr(token), **own}


def _users(home: Home, name: str, section: dict[str, Any]) -> list[str]:
    """Those who may write in private: by an allowlist, or by pairing."""
    users = listed(home.variable(f"{name.upper()}_ALLOWED_USERS") or section.get("allowed_users"))
    shared = listed(home.variable("GATEWAY_ALLOWED_USERS"))
    # That list has the ids of every platform.
    pattern = resolve_name(PLATFORMS[name]).user_id_pattern if name in PLATFORMS else ".+"
    users += [user for user in shared if user == "*" or re.fullmatch(pattern, user)]
    folder = "pairing" if any(home.folder.glob("pairing/*")) else "platforms/pairing"
    users += home.json(f"{folder}/{name}-approved.json")
    if name == "telegram" and section.get("allow_from") is not None:
        # Its adapter drops everyone else, before the other lists are looked at.
        only = listed(section["allow_from"])
        users += [] if "TELEGRAM_ALLOWED_USERS" in home.env else only
        users = users if "*" in only else [user for user in only if {user, "*"} & {*users}]
    return list(dict.fromkeys(users))
