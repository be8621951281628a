"""Deletes what is old, by a clock that a jump doesn't move."""

import asyncio
from contextlib import suppress

from aidaemon.core.clock import Clock
from aidaemon.core.errors import StorageError
from aidaemon.operations.registry import Operations
from aidaemon.store import retention

EVERY_SECS = 3600


class Housekeeping:
    def __init__(self, operations: Operations, steady_clock: Clock) -> None:
        self._operations = operations
        self._steady_clock = steady_clock
        self._counted_until = steady_clock()

    async def run(self) -> None:
        operations = self._operations
        await self.count_time()
        await asyncio.to_thread(operations.artifacts.prune)
        settings = operations.config.settings.retention
        await retention.prune(operations.db, settings, operations.sure_clock)

    async def count_time(self) -> None:
        since, self._counted_until = self._counted_until, self._steady_clock()
        # A full disk must stop neither the pruning of files nor a shutdown.
        with suppress(StorageError):
            await self._operations.sure_clock.advance(self._counted_until - since)
