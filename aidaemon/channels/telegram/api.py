"""Calls to the Bot API, over one connection pool. No failure's message holds the token."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from aidaemon.channels.cooldowns import Cooldowns
from aidaemon.channels.telegram.settings import TelegramSettings
from aidaemon.core.channels import RetryLater, Shut, Undeliverable
from aidaemon.core.clock import Clock
from aidaemon.core.errors import AidaemonError, TooLarge
from aidaemon.core.secrets import REDACTED
from aidaemon.core.turns import Address, Upload

if TYPE_CHECKING:
    from telegram import Bot
    from telegram.error import TelegramError
    from telegram.request import HTTPXRequest

_PATIENCE_SECS = 30
# These come as a 400, though the request itself is in order.
_BARRED = re.compile("(?i)(thread|chat) not found|topic_(deleted|closed)|rights to send text")


class NotRecognised(RetryLater):
    """401 or 404: the server doesn't know the token, or the method."""


class Rejected(Undeliverable):
    """400: it won't take the request in this form."""


class Contested(RetryLater):
    """409: the bot's updates go somewhere else."""


class Migrated(RetryLater):
    def __init__(self, chat: str) -> None:
        super().__init__("The group has become a supergroup.", 0)
        self.chat = chat


class Api:
    def __init__(self, settings: TelegramSettings, clock: Clock) -> None:
        self._cooldowns = Cooldowns(clock, "Telegram's flood control has asked for a pause.")
        self._token, self._url = settings.bot_token.get_secret_value(), settings.api_url.rstrip("/")
        self._current: tuple[Bot, HTTPXRequest] | None = None
        self._users: Counter[HTTPXRequest] = Counter()
        self._opening = asyncio.Lock()

    @asynccontextmanager
    async def connected(self, fresh: bool = False) -> AsyncIterator[tuple["Bot", "HTTPXRequest"]]:
        """The last user closes the pool, so that a restart of polling cuts off no send."""
        async with self._opening:
            if fresh or self._current is None:
                self._current = await asyncio.to_thread(_open, self._token, self._url)
            _, pool = opened = self._current
        from telegram.error import TelegramError

        self._users[pool] += 1
        try:
            yield opened
        except TelegramError as error:
            # The cause is left off, since it may quote an address, and so the token.
            raise _failure(error, self._token) from None
        finally:
            self._users[pool] -= 1
            if not self._users[pool]:
                del self._users[pool]
                if self._current is opened:
                    self._current = None
                await pool.shutdown()

    async def call(self, method: str, **fields: object) -> Any:
        """Gives plain JSON. With Bot's typed methods, one odd update fails its whole batch."""
        async with self.connected() as (bot, _):
            from telegram import InputFile

            values = {
                name: InputFile(value.data, value.name) if isinstance(value, Upload) else value
                for name, value in fields.items()
            }
            # Bot turns "get_Me" into "getMe", but warns of any name that it has a method for.
            return await bot.do_api_request(re.sub("(?=[A-Z])", "_", method), values)

    async def to_chat(self, address: Address, method: str, **fields: object) -> Any:
        """Keeps to flood control, as every call about a chat must."""
        chat, thread = address.chat, int(address.thread) if address.thread else None
        with self._cooldowns.observed(chat):
            return await self.call(method, chat_id=int(chat), message_thread_id=thread, **fields)

    async def download(self, file_id: str, max_bytes: int) -> bytes:
        async with self.connected() as (bot, pool):
            file = await bot.get_file(file_id)
            if (file.file_size or 0) > max_bytes:
                raise TooLarge(f"It is over {max_bytes // 10**6} MB. Send a smaller file.")
            if not file.file_path:
                raise RetryLater("Telegram doesn't have it ready.")
            return await pool.retrieve(file.file_path)


def _open(token: str, url: str) -> tuple["Bot", "HTTPXRequest"]:
    from telegram import Bot
    from telegram.request import HTTPXRequest

    pool = HTTPXRequest(
        read_timeout=_PATIENCE_SECS,
        write_timeout=_PATIENCE_SECS,
        media_write_timeout=4 * _PATIENCE_SECS,
        connect_timeout=10,
        pool_timeout=10,
    )
    return Bot(token, f"{url}/bot", f"{url}/file/bot", pool, get_updates_request=pool), pool


def _failure(error: "TelegramError", token: str) -> AidaemonError:
    from telegram import error as errors

    if isinstance(error, errors.RetryAfter):
        wait = error.retry_after
        seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
        return RetryLater(f"Telegram's flood control asks for a pause of {seconds:.0f} s.", seconds)
    if isinstance(error, errors.ChatMigrated):
        return Migrated(str(error.new_chat_id))
    # Without the bot's id, since an address may have the colon escaped.
    reason = error.message.replace(token.partition(":")[2] or token, REDACTED)[:300].rstrip(". :")
    kinds: dict[type, type[AidaemonError]] = {
        errors.InvalidToken: NotRecognised,
        errors.BadRequest: Rejected,
        errors.Forbidden: Shut,
        errors.Conflict: Contested,
    }
    kind = Shut if _BARRED.search(reason) else kinds.get(type(error))
    # The library takes a 413 for a failure of the network, which would never pass.
    if kind := Rejected if "Entity Too Large" in reason else kind:
        return kind(f"Telegram says: {reason}.")
    return RetryLater(f"Telegram can't be reached: {reason}.")
