"""Calls to Slack's Web API, with their failures sorted by what can be done about them."""

import asyncio
import importlib
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
from yarl import URL

from aidaemon.channels.cooldowns import Cooldowns
from aidaemon.channels.proxies import proxy_for
from aidaemon.channels.slack.settings import SlackSettings
from aidaemon.core.backoff import retry_after
from aidaemon.core.channels import ChannelRefused, RetryLater, Undeliverable
from aidaemon.core.clock import Clock
from aidaemon.core.errors import AidaemonError

Json = dict[str, Any]

# The library logs whole requests, and the socket's address with its ticket.
UNHEARD = logging.Logger("slack_sdk", logging.CRITICAL + 1)

_BAD_TOKEN = {
    *("invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired"),
    "not_allowed_token_type",
}
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_TOO_FAST = {"ratelimited", "rate_limited"}
_PAGE = 200
_FILE_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=30, sock_read=60)


class Rejected(Undeliverable):
    """The same call will fail again."""

    def __init__(self, method: str, error: str, needed: str = "") -> None:
        fix = needed and f" Add the scope {needed} to the app, and reinstall it."
        super().__init__(f"Slack answered {method} with {error}.{fix}")
        self.error = error


@dataclass(frozen=True)
class Identity:
    team: str
    user: str
    description: str
    scopes: frozenset[str]


class Api:
    """Each call has an HTTP session of its own, so there is none to go stale or be left open."""

    def __init__(self, settings: SlackSettings, clock: Clock) -> None:
        self.settings = settings
        self._cooldowns = Cooldowns(clock, "Slack has asked us to slow down.")
        self._direct: dict[str, str] = {}
        self._loaded = False

    @property
    def proxy(self) -> str | None:
        """Worked out here because the library's own choice ignores NO_PROXY."""
        return proxy_for(URL(self.settings.api_url))

    async def call(self, method: str, **arguments: Any) -> Json:
        return (await self._request(method, "bot_token", arguments))[0]

    async def page(self, method: str, cursor: str | None, **given: Any) -> tuple[Json, str | None]:
        """One page of a list, and the next one's cursor. Slack limits reading by the method."""
        with self._cooldowns.observed(method):
            page = await self.call(method, **given, limit=_PAGE, cursor=cursor)
        return page, page.get("response_metadata", {}).get("next_cursor")

    async def identify(self) -> Identity:
        me, scopes = await self._request("auth.test", "bot_token", {})
        if not me.get("bot_id"):
            raise ChannelRefused("slack.bot_token is not a bot's. Use the one that starts xoxb-.")
        return Identity(me["team_id"], me["user_id"], f"@{me['user']} in {me['team']}", scopes)

    async def socket_url(self) -> str:
        try:
            return str((await self._request("apps.connections.open", "app_token", {}))[0]["url"])
        except Rejected as error:
            fix = "Turn on Socket Mode, and give slack.app_token the scope connections:write."
            raise ChannelRefused(f"Slack refuses a connection ({error.error}). {fix}") from None

    async def channel_of(self, chat: str) -> str:
        """A private chat goes by its user's id with us, and by an id of its own with Slack."""
        if not (chat.startswith(("U", "W")) or chat in self.settings.roles):
            return chat
        if chat not in self._direct:
            opened = await self.call("conversations.open", users=chat)
            self._direct[chat] = opened["channel"]["id"]
        return self._direct[chat]

    @asynccontextmanager
    async def paced(self, chat: str) -> AsyncIterator[str]:
        """All that is written to a chat is written in here. Gives Slack's id for the chat."""
        with self._cooldowns.observed(chat):
            yield await self.channel_of(chat)

    async def post(self, channel: str, thread: str | None, content: Json) -> str:
        posted = await self.call(
            "chat.postMessage",
            channel=channel,
            thread_ts=thread,
            unfurl_links=False,
            unfurl_media=False,
            **content,
        )
        # Where a thread's parent is deleted, Slack posts to the whole channel without a word.
        strayed = thread and "message" in posted and "thread_ts" not in posted["message"]
        if strayed and not channel.startswith("D"):
            with suppress(Rejected, RetryLater):
                await self.call("chat.delete", channel=channel, ts=posted["ts"])
            raise Rejected("chat.postMessage", "thread_not_found")
        return str(posted["ts"])

    @asynccontextmanager
    async def transfer(self) -> AsyncIterator[aiohttp.ClientSession]:
        """For a file's bytes, which don't go through the API."""
        try:
            async with aiohttp.ClientSession(timeout=_FILE_TIMEOUT, proxy=self.proxy) as session:
                yield session
        except (aiohttp.ClientError, OSError) as error:
            raise _unreachable(error) from None

    async def _request(self, method: str, key: str, arguments: Json) -> tuple[Json, frozenset[str]]:
        if not self._loaded:
            await asyncio.to_thread(importlib.import_module, "slack_sdk.socket_mode.aiohttp")
            self._loaded = True
        from slack_sdk.errors import SlackApiError
        from slack_sdk.web.async_client import AsyncWebClient

        token = getattr(self.settings, key).get_secret_value()
        # Its own retries could post a message twice.
        client = AsyncWebClient(token, self.settings.api_url, logger=UNHEARD, retry_handlers=[])
        client.proxy = self.proxy
        form = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in arguments.items()
            if value is not None
        }
        try:
            response = await client.api_call(method, data=form)
        except SlackApiError as error:
            raise _failure(method, key, error.response) from None
        except (aiohttp.ClientError, OSError, AttributeError) as error:
            # The last is the library's answer to a body of plain text, as from a proxy.
            raise _unreachable(error) from None
        scopes = response.headers.get("x-oauth-scopes", "").replace(",", " ").split()
        return dict(response.data), frozenset(scopes)  # type: ignore[arg-type]


def _unreachable(error: Exception) -> RetryLater:
    # Only the type, since the text may hold an address that works as a credential.
    return RetryLater(f"Slack can't be reached ({type(error).__name__}). Check the network.")


def _failure(method: str, key: str, response: Any) -> AidaemonError:
    status, body = getattr(response, "status_code", 0), getattr(response, "data", None)
    error = body.get("error", "") if isinstance(body, dict) else ""
    if status == 429 or error in _TOO_FAST:
        wait = retry_after(response.headers.get("Retry-After"))
        return RetryLater("Slack asks us to slow down.", 30 if wait is None else wait)
    if error in _BAD_TOKEN:
        return ChannelRefused(
            f"Slack rejects slack.{key} ({error}). Copy it again from the app's settings."
        )
    if not error or error in _PASSING or status >= 500:
        return RetryLater(f"Slack failed at {method} ({error or f'HTTP {status}'}).")
    return Rejected(method, error, response.get("needed", ""))
