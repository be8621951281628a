"""Deletes what is old, by a clock that a jump doesn't move."""

import asyncio
from contextlib import suppress

from aidaemon.config.schema import RetentionSettings
from aidaemon.core.clock import Clock
from aidaemon.core.errors import StorageError
from aidaemon.engine.artifacts import Artifacts
from aidaemon.store import retention
from aidaemon.store.database import Database
from aidaemon.store.sure_clock import SureClock


class Housekeeping:
    def __init__(
        self,
        db: Database,
        settings: RetentionSettings,
        artifacts: Artifacts,
        sure_clock: SureClock,
        steady_clock: Clock,
    ) -> None:
        self._db = db
        self._settings = settings
        self._artifacts = artifacts
        self._sure_clock = sure_clock
        self._steady_clock = steady_clock
        self._counted_until = steady_clock()
        self._pruning = asyncio.Lock()

    async def run(self) -> None:
        await self.count_time()
        async with self._pruning:
            await asyncio.to_thread(self._artifacts.prune)
        await retention.prune(self._db, self._settings, self._sure_clock)

    async def count_time(self) -> None:
        since, self._counted_until = self._counted_until, self._steady_clock()
        # A full disk must stop neither the pruning of files nor a shutdown.
        with suppress(StorageError):
            await self._sure_clock.advance(self._counted_until - since)
