"""The only module that imports python-telegram-bot. Import it, and make an Api, in a thread."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from telegram import Bot, InputFile, error
from telegram.request import HTTPXRequest

from aidaemon.channels.telegram import failures
from aidaemon.channels.telegram.settings import TelegramSettings
from aidaemon.core.channels import RetryLater, Shut
from aidaemon.core.errors import AidaemonError, TooLarge
from aidaemon.core.secrets import REDACTED
from aidaemon.core.turns import Upload

_PATIENCE_SECS = 30
# These come as a 400, though the request itself is in order.
_BARRED = re.compile("(?i)(thread|chat) not found|topic_(deleted|closed)|rights to send text")
_KINDS: dict[type[Exception], type[AidaemonError]] = {
    error.InvalidToken: failures.NotRecognised,
    error.BadRequest: failures.Rejected,
    error.Forbidden: Shut,
    error.Conflict: failures.Contested,
}


class Api:
    def __init__(self, settings: TelegramSettings) -> None:
        token, url = settings.bot_token.get_secret_value(), settings.api_url.rstrip("/")
        # Without the bot's id, since an address may have the colon escaped.
        self._secret = token.partition(":")[2] or token
        self._http = HTTPXRequest(
            read_timeout=_PATIENCE_SECS,
            write_timeout=_PATIENCE_SECS,
            media_write_timeout=4 * _PATIENCE_SECS,
            connect_timeout=10,
            pool_timeout=10,
        )
        self._bot = Bot(
            token, f"{url}/bot", f"{url}/file/bot", self._http, get_updates_request=self._http
        )

    async def call(self, method: str, **fields: object) -> Any:
        """Gives plain JSON. With Bot's typed methods, one odd update fails its whole batch."""
        values = {
            name: InputFile(value.data, value.name) if isinstance(value, Upload) else value
            for name, value in fields.items()
        }
        # Bot turns "get_Me" into "getMe", but warns of any name that it has a method for.
        endpoint = re.sub("(?=[A-Z])", "_", method)
        with self._translated():
            return await self._bot.do_api_request(endpoint, values)

    async def download(self, file_id: str, max_bytes: int) -> bytes:
        with self._translated():
            file = await self._bot.get_file(file_id)
            if (file.file_size or 0) > max_bytes:
                raise TooLarge(f"It is over {max_bytes // 10**6} MB. Send a smaller file.")
            if not file.file_path:
                raise RetryLater("Telegram doesn't have it ready.")
            return await self._http.retrieve(file.file_path)

    async def close(self) -> None:
        await self._http.shutdown()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        """The causes are left off, since they may quote an address, and so the token."""
        try:
            yield
        except error.RetryAfter as flood:
            wait = flood.retry_after
            seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
            reason = f"Telegram's flood control asks for a pause of {seconds:.0f} s."
            raise RetryLater(reason, seconds) from None
        except error.ChatMigrated as moved:
            raise failures.Migrated(str(moved.new_chat_id)) from None
        except error.TelegramError as other:
            reason = other.message.replace(self._secret, REDACTED)[:300].rstrip(". :")
            kind = Shut if _BARRED.search(reason) else _KINDS.get(type(other))
            # The library takes a 413 for a failure of the network, which would never pass.
            if kind := failures.Rejected if "Entity Too Large" in reason else kind:
                raise kind(f"Telegram says: {reason}.") from None
            raise RetryLater(f"Telegram can't be reached: {reason}.") from None
