"""Telegram, Slack and Matrix accounts. Nobody gets in here who didn't there."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import SecretStr

from aidaemon.channels.matrix.settings import MatrixSettings
from aidaemon.channels.slack.settings import SlackSettings
from aidaemon.channels.telegram.settings import TelegramSettings
from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found, Value
from aidaemon.features.moving.openclaw.keys import from_variables, secret
from aidaemon.features.moving.openclaw.people import (
    accounts,
    channels,
    people,
    serves_another_agent,
)
from aidaemon.features.moving.openclaw.source import Source
from aidaemon.features.moving.reading import read_text

Account = dict[str, Any]
# Gives an account's setting by its key, or else by the variable that stands in for it.
Needed = Callable[[str, str], str]


def read_channels(source: Source, found: Found) -> None:
    for channel in channels(source):
        with found.reading("setting", channel):
            if channel not in _PLATFORMS:
                raise InvalidInput("aidaemon has no such channel, only Telegram, Slack and Matrix.")
            if source.get("channels", channel, "enabled") is False:
                raise InvalidInput("It is switched off there.")
            for name, account in accounts(source, channel).items():
                label = channel if name == "default" else f"{channel} account {name}"
                with found.reading("setting", label):
                    _add(source, found, channel, name, account)


def _add(source: Source, found: Found, channel: str, name: str, account: Account) -> None:
    def needed(key: str, variable: str) -> str:
        value = secret(source, account.get(key))
        if value := value or (from_variables(source, variable) if name == "default" else ""):
            return value
        raise InvalidInput(f"Its {key} was not found. Run `aidaemon init` to set the channel up.")

    if account.get("enabled") is False:
        raise InvalidInput("It is switched off there.")
    if serves_another_agent(source, channel, name):
        raise InvalidInput("It serves another agent.")
    if (channel,) in found.settings:
        raise InvalidInput("aidaemon has one account on each platform.")
    connection, pattern = _PLATFORMS[channel]
    keys, known = connection(source, account, needed), people(source, channel, name)
    users = [user for user in known.users if re.fullmatch(pattern, user)]
    for user in known.users:
        if user not in users:
            found.leave("setting", f"{channel} user {user}", "It is no id. Use `aidaemon pair`.")
    if len(users) == 1 and users[0] not in known.owners:
        why = "As the only user they would be an owner here. Use `aidaemon pair` to let them in."
        found.leave("setting", f"{channel} user {users.pop()}", why)
    if known.is_open:
        why = "aidaemon lets in only those who are listed or paired."
        found.leave("setting", f"{channel} open to everyone", why)
    if any(map(account.get, ("groups", "groupAllowFrom", "channels", "rooms"))):
        why = "In a group, aidaemon answers those who are let in, when they address it."
        found.leave("setting", f"{channel} group rules", why)
    found.add_channel(channel, keys, users, known.owners)


def _telegram(source: Source, account: Account, needed: Needed) -> dict[str, Value]:
    file = account.get("tokenFile")
    token = read_text(source.path(file)).strip() if file else ""
    keys: dict[str, Value] = {
        "bot_token": SecretStr(token or needed("botToken", "TELEGRAM_BOT_TOKEN"))
    }
    return keys | ({"api_url": account["apiRoot"]} if account.get("apiRoot") else {})


def _slack(source: Source, account: Account, needed: Needed) -> dict[str, Value]:
    if account.get("mode", "socket") != "socket":
        raise InvalidInput("aidaemon needs Socket Mode. Switch it on, and run `aidaemon init`.")
    return {
        "bot_token": SecretStr(needed("botToken", "SLACK_BOT_TOKEN")),
        "app_token": SecretStr(needed("appToken", "SLACK_APP_TOKEN")),
    }


def _matrix(source: Source, account: Account, needed: Needed) -> dict[str, Value]:
    if account.get("encryption"):
        raise InvalidInput(
            "Its token belongs to a device whose encryption keys stay with OpenClaw. "
            "Log the bot in again, and give the new token to `aidaemon init`."
        )
    return {
        "homeserver": needed("homeserver", "MATRIX_HOMESERVER"),
        "access_token": SecretStr(needed("accessToken", "MATRIX_ACCESS_TOKEN")),
    }


_PLATFORMS = {
    "telegram": (_telegram, TelegramSettings.user_id_pattern),
    # Narrower than the setting's, since a name in capitals would pass that.
    "slack": (_slack, rf"(?=[UW]\w*\d){SlackSettings.user_id_pattern}"),
    "matrix": (_matrix, MatrixSettings.user_id_pattern),
}
