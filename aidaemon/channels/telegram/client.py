"""Shares one connection pool, and keeps to flood control for every call about a chat."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from aidaemon.channels.cooldowns import Cooldowns
from aidaemon.channels.telegram.settings import TelegramSettings
from aidaemon.core.clock import Clock
from aidaemon.core.turns import Address

if TYPE_CHECKING:
    from aidaemon.channels.telegram.api import Api


class Client:
    def __init__(self, settings: TelegramSettings, clock: Clock) -> None:
        self._cooldowns = Cooldowns(clock, "Telegram's flood control has asked for a pause.")
        self._settings = settings
        self._api: Api | None = None
        self._users: Counter[Api] = Counter()
        self._opening = asyncio.Lock()

    @asynccontextmanager
    async def connected(self, fresh: bool = False) -> AsyncIterator["Api"]:
        """The last user closes the pool, so that a restart of polling cuts off no send."""
        async with self._opening:
            if fresh or self._api is None:
                self._api = await asyncio.to_thread(self._open)
            api = self._api
        self._users[api] += 1
        try:
            yield api
        finally:
            self._users[api] -= 1
            if not self._users[api]:
                del self._users[api]
                if self._api is api:
                    self._api = None
                await api.close()

    async def call(self, method: str, **fields: object) -> Any:
        async with self.connected() as api:
            return await api.call(method, **fields)

    async def to_chat(self, address: Address, method: str, **fields: object) -> Any:
        chat, thread = address.chat, int(address.thread) if address.thread else None
        with self._cooldowns.observed(chat):
            return await self.call(method, chat_id=int(chat), message_thread_id=thread, **fields)

    def _open(self) -> "Api":
        from aidaemon.channels.telegram.api import Api

        return Api(self._settings)
