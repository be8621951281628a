"""One Socket Mode connection. It is never mended: whoever needs another makes another.

This module imports slack_sdk, so import it only after a call to the API has loaded that.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from slack_sdk.socket_mode.aiohttp import SocketModeClient

from aidaemon.channels.slack.api import UNHEARD, Json
from aidaemon.core.channels import RetryLater

_CONNECT_SECS = 15
_CLOSE_SECS = 1
_LOOKS_A_PING = 20


class Socket(SocketModeClient):
    def __init__(self, url: str, proxy: str | None, ping_secs: float) -> None:
        super().__init__("", UNHEARD, auto_reconnect_enabled=False, ping_interval=ping_secs)
        self.wss_uri, self.proxy = url, proxy
        self._frames: asyncio.Queue[str] = asyncio.Queue()

    async def enqueue_message(self, message: str) -> None:
        # The library's own queue would reconnect unseen, and then nobody would catch up.
        self._frames.put_nowait(message)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        try:
            try:
                await asyncio.wait_for(self.connect(), _CONNECT_SECS)  # type: ignore[no-untyped-call]
            except TimeoutError:
                raise RetryLater("Slack's socket won't open. Allow WebSockets out.") from None
            yield
        finally:
            # A dead peer never answers the goodbye. Giving up on it drops the connection.
            with suppress(TimeoutError):
                await asyncio.wait_for(self.disconnect(), _CLOSE_SECS)  # type: ignore[no-untyped-call]
            await self.close()  # type: ignore[no-untyped-call]

    async def next_frame(self, on_pong: Callable[[], None]) -> Json:
        """Raises RetryLater once the socket is closed, or four pings have gone unanswered."""
        while True:
            before = self.last_ping_pong_time
            with suppress(TimeoutError, ValueError):
                async with asyncio.timeout(self.ping_interval / _LOOKS_A_PING):
                    return dict(json.loads(await self._frames.get()))
            if not await self.is_connected():
                raise RetryLater("The connection to Slack was lost. Making a new one.")
            # The first value may be the library's own, and no answer.
            if before and self.last_ping_pong_time != before:
                on_pong()

    async def acknowledge(self, envelope: Json) -> None:
        # If this is lost, Slack sends the event again, which does no harm.
        with suppress(ConnectionError):
            await self.send_socket_mode_response({"envelope_id": envelope["envelope_id"]})
