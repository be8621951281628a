"""Search as the rest of the daemon sees it. The rest needs numpy, and is loaded on first use."""

import asyncio
import importlib
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.llm.encoders import FEW_SKILLS, Encoder, choose_encoder
from aidaemon.llm.models import Models
from aidaemon.routing.examples import Examples
from aidaemon.routing.search.results import Results
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.store.search_cache import SearchCache, key_of

if TYPE_CHECKING:
    from aidaemon.routing.search.embedder import Embedder
    from aidaemon.routing.search.finder import Finder
    from aidaemon.routing.search.lexical import Keyed, LexicalIndex
    from aidaemon.routing.search.samples import Samples

# For the message that is waiting, which would otherwise share the interpreter with the indexing.
_HEAD_START_SECS = 1


class Search:
    def __init__(
        self,
        config: Config,
        library: Library,
        examples: Examples,
        models: Models,
        clock: Clock,
        background: bool,
    ) -> None:
        """Without `background`, only `complete` makes vectors, and no body is indexed late."""
        self._config = config
        self._library = library
        self._examples = examples
        self._models = models
        self._clock = clock
        self.in_background = background
        self._few = FEW_SKILLS if config.settings.skills.embeddings == "auto" else 0
        self._cache = SearchCache(config.state_dir)
        self._tidied = False
        self._finders: WeakKeyDictionary[Catalog, Finder] = WeakKeyDictionary()
        self._indexing = asyncio.Lock()
        self._late: asyncio.Task[None] | None = None
        # All catalogs share these, once one has needed them.
        self._index: LexicalIndex | None = None
        self._embedder: Embedder | None = None
        self._samples: Samples | None = None

    @property
    def embedder(self) -> "Embedder | None":
        """Set once a library has called for the encoder."""
        return self._embedder

    async def find(
        self, text: str, catalog: Catalog, scope: str, limit: int = 20, exclude: Sequence[str] = ()
    ) -> Results:
        """`scope` says whose examples count."""
        finder = await self._finder(catalog)
        if not finder.skills or not text.strip():
            return Results()
        lessons = await finder.lessons(scope, await self._examples.of(scope))
        return await finder.find(text, catalog, lessons, limit, exclude)

    def expect(self, text: str) -> None:
        """A message has come, and may be searched for once it is stored."""
        if self._embedder:
            self._embedder.expect(text)

    async def prepare(self) -> None:
        """Index the words and, in the background, start on the vectors."""
        if (catalog := await self._library.catalog()).enabled:
            await (await self._finder(catalog)).prepare()
            # Only once: an entry is marked as used when it is loaded, and then stays in memory.
            if not self._tidied:
                self._tidied = True
                await asyncio.to_thread(self._cache.drop_unused)

    async def complete(self) -> None:
        """Returns once every body is indexed, and every vector made or the encoder has failed."""
        await self.prepare()
        while self._late:
            await asyncio.shield(self._late)
            await self.prepare()
        if self._embedder:
            await self._embedder.check_model()
            await self.prepare()
            await self._embedder.vectors_of([(text,) for text in await self._examples.texts()])
            await self._embedder.finish()

    async def write_samples(self) -> None:
        """Has the fast model write those that are lacking, if the settings allow it."""
        skills = (await self._finder(await self._library.catalog())).skills
        if self._samples and await self._samples.write(skills):
            async with self._indexing:
                self._finders.clear()
            await self.prepare()

    async def forget(self, examples: Collection[str]) -> None:
        """Erases the stored vectors of these."""
        if examples and not isinstance(self._encoder, str):
            keys = [key_of(self._encoder.identity, text) for text in examples]
            await asyncio.to_thread(self._cache.erase, keys)

    async def cache_version(self) -> int:
        """It changes when another process has indexed something, or made vectors."""
        return await asyncio.to_thread(self._cache.version)

    def describe(self) -> str:
        if self._late:
            return "by names and descriptions while the new skills' instructions are indexed"
        if isinstance(self._encoder, str):
            return f"by words, because {self._encoder}"
        name, embedder = self._encoder.name, self._embedder
        if embedder is None:
            if self._few:
                return f"by words; above {FEW_SKILLS} skills, by meaning too, with {name}"
            return f"by words, and by meaning with {name}, which is not started yet"
        if embedder.failure:
            return f"by words, because {name} fails. {embedder.failure.rstrip('.')}"
        if embedder.percent_made < 100:
            return f"by words while {name} makes the vectors: {embedder.percent_made}% are done"
        return f"by words and by meaning, with {name}"

    async def close(self) -> None:
        if self._late:
            self._late.cancel()
            await asyncio.wait([self._late])
        if self._embedder:
            await self._embedder.close()
        await asyncio.to_thread(self._cache.close)

    @cached_property
    def _encoder(self) -> Encoder | str:
        return choose_encoder(self._config, self._models)

    async def _finder(self, catalog: Catalog) -> "Finder":
        if catalog not in self._finders:
            async with self._indexing:
                if catalog not in self._finders:
                    self._finders[catalog] = await self._indexed(catalog)
        return self._finders[catalog]

    async def _indexed(self, catalog: Catalog) -> "Finder":
        if self._index is None:
            await asyncio.to_thread(importlib.import_module, f"{__package__}.finder")
        from aidaemon.routing.search import embedder, finder, lexical, samples

        skills = catalog.automatic
        self._index = self._index or lexical.LexicalIndex(self._library, self._cache)
        fields, later = await self._index.fields(skills, hurried=self.in_background)
        if later and not self._late:
            self._late = asyncio.create_task(self._index_late(self._index, later), name="bodies")
        sampled = None
        if a_day := self._config.settings.skills.samples_a_day:
            self._samples = self._samples or samples.Samples(
                self._models, self._cache, self._clock, a_day
            )
            sampled = await asyncio.to_thread(self._samples.of, skills)
        if isinstance(encoder := self._encoder, str) or len(skills) <= self._few:
            return finder.Finder(skills, fields, sampled, None)
        self._embedder = self._embedder or embedder.Embedder(
            encoder, self._cache, self.in_background
        )
        return finder.Finder(skills, fields, sampled, self._embedder)

    async def _index_late(self, index: "LexicalIndex", skills: "Keyed") -> None:
        try:
            await asyncio.sleep(_HEAD_START_SECS)
            async for entries in index.entries(skills):
                async with self._indexing:
                    await index.add(entries)
        finally:
            # After a failure too, so that the next message tries again.
            self._finders.clear()
            self._late = None
