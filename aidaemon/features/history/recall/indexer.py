"""Keeps the index up with what is said, off the path of any reply."""

import asyncio
import time
from collections.abc import Callable
from sqlite3 import Connection
from typing import TYPE_CHECKING

from aidaemon.config.schema import MemorySettings
from aidaemon.core.turns import Turn
from aidaemon.engine.jobs import Jobs, Workers
from aidaemon.features.history.recall import store
from aidaemon.routing.search.engine import Search
from aidaemon.store.database import Database

if TYPE_CHECKING:
    from aidaemon.routing.search.embedder import Embedder

# A search waits for this many sources, so that what was just said or changed counts at once.
_FEW = 20
_VECTORS_A_COMMIT = 32
_PROGRESS_SECS = 5


class Indexer:
    def __init__(self, db: Database, jobs: Jobs, search: Search, settings: MemorySettings) -> None:
        self._db = db
        self._search = search
        self._encodes = settings.recall
        self._with_provider = settings.provider_embeddings
        self._encoding = asyncio.Lock()
        self._words: Workers[str] = jobs.workers("Indexing history by", self._work)
        self._vectors: Workers[str] = jobs.workers("Indexing history by", self._in_a_lull)

    def wake(self) -> None:
        self._words.wake("words")

    async def resume(self) -> None:
        """At a start. Only routing's own index tells whether there is an encoder."""
        if self._encodes and await self._db.read(store.without_vectors, 1) != {}:
            await self._search.prepare()
        self.wake()

    async def after_answer(self, turn: Turn) -> None:
        """It rides along with the next commit, at the latest that of the next message."""
        self._db.write_soon(self._index_latest)

    async def catch_up(self, waiting: int) -> None:
        if 0 < waiting <= _FEW:
            await self._db.write(_index_some, _FEW)
        if waiting:
            self.wake()

    async def complete_words(self, report: Callable[[str], None]) -> None:
        due = time.monotonic() + _PROGRESS_SECS
        while await self._db.read(store.waiting, 1):
            await self._db.write(_index_some)
            if time.monotonic() > due:
                due = time.monotonic() + _PROGRESS_SECS
                report(f"Messages left to index: {await self._db.read(store.waiting, -1):,}")

    async def complete_vectors(self, most: int | None, report: Callable[[str], None]) -> None:
        """Returns once all are made or the encoder has failed, or at once if over `most` lack."""
        if not (self._encodes and await self._db.read(store.any_passage)):
            return
        await self._search.prepare()
        if not self.embedder():
            return
        await self._search.complete()
        left, due = await self._db.read(store.count_without_vectors), time.monotonic()
        if most is not None and left > most:
            report(f"{left:,} passages have no vectors yet, and are found by words alone.")
            return
        while await self._make_vectors():
            if time.monotonic() > due + _PROGRESS_SECS:
                left, due = await self._db.read(store.count_without_vectors), time.monotonic()
                report(f"Passages left to encode: {left:,}")

    def embedder(self) -> "Embedder | None":
        """Routing's, if it has one. Using a provider's means sending it the whole history."""
        embedder = self._search.embedder if self._encodes else None
        return embedder if embedder and (embedder.is_local or self._with_provider) else None

    def _index_latest(self, db: Connection) -> None:
        _index_some(db, _FEW)
        if self.embedder() or store.waiting(db, 1):
            self._db.after_commit(self.wake)

    async def _work(self, _: str) -> bool:
        if not await self._db.read(store.waiting, 1):
            if self._search.in_background:
                self._vectors.wake("meaning")
            return False
        started = time.monotonic()
        await self._db.write(_index_some)
        # Half of the time, the writer and the interpreter are free for messages.
        await asyncio.sleep(time.monotonic() - started)
        return True

    async def _in_a_lull(self, _: str) -> bool:
        if embedder := self.embedder():
            await embedder.lull()
        return await self._make_vectors()

    async def _make_vectors(self) -> bool:
        """Gives whether there may be more to do. After a failure, the next message tries again."""
        async with self._encoding:
            if not (embedder := self.embedder()) or not await self._db.read(store.any_passage):
                return False
            from aidaemon.features.history.recall.layout import packed

            name = embedder.model
            if name and name != await self._db.read(store.encoder):
                await self._db.write(store.use_encoder, name)
            texts = await self._db.read(store.without_vectors, _VECTORS_A_COMMIT)
            if not texts or (made := await embedder.encode_all(list(texts.values()))) is None:
                return False
            if embedder.model == name:
                vectors = [data and packed(data) for data in made]
                await self._db.write(store.add_vectors, name, [*zip(texts, vectors, strict=True)])
            return True


def _index_some(db: Connection, *sources: int) -> None:
    # The stemmers are loaded only once there is something to index.
    from aidaemon.features.history.recall.indexing import index_some

    index_some(db, *sources)
