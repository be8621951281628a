"""Search as the rest of the daemon sees it. The rest needs numpy, and is loaded on first use."""

import asyncio
import importlib
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from aidaemon.config.load import Config
from aidaemon.llm.encoders import FEW_SKILLS, Encoder, choose_encoder
from aidaemon.llm.models import Models
from aidaemon.routing.examples import Examples
from aidaemon.routing.search.results import Results
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.store import examples as stored
from aidaemon.store.database import Database

if TYPE_CHECKING:
    from aidaemon.routing.search.finder import Finder


class Search:
    def __init__(
        self,
        config: Config,
        db: Database,
        library: Library,
        examples: Examples,
        models: Models,
        *,
        background: bool,
    ) -> None:
        """Without `background`, only `complete` makes vectors."""
        self._config = config
        self._db = db
        self._library = library
        self._examples = examples
        self._models = models
        self._background = background
        self._finder: Finder | None = None

    async def find(
        self,
        text: str,
        catalog: Catalog,
        scope: str,
        *,
        limit: int = 20,
        exclude: Collection[str] = (),
    ) -> Results:
        """`scope` says whose examples count."""
        return await (await self._loaded()).find(text, catalog, scope, limit, exclude)

    async def prepare(self) -> None:
        """Index the words and, in the background, start on the vectors."""
        catalog = await self._library.catalog()
        if catalog.enabled:
            await (await self._loaded()).prepare(catalog)

    async def complete(self) -> None:
        """Returns once every vector is made, or the encoder has failed."""
        learnt = await self._db.read(stored.texts)
        await (await self._loaded()).complete(await self._library.catalog(), learnt)

    def describe(self) -> str:
        if isinstance(self._encoder, str):
            return f"by words, because {self._encoder}"
        name, embedder = self._encoder.name, self._finder.embedder if self._finder else None
        if embedder is None:
            if self._config.settings.skills.embeddings == "auto":
                return f"by words; above {FEW_SKILLS} skills, by meaning too, with {name}"
            return f"by words, and by meaning with {name}, which is not started yet"
        if embedder.failure:
            return f"by words, because {name} fails. {embedder.failure.rstrip('.')}"
        if embedder.percent_made < 100:
            return f"by words while {name} makes the vectors: {embedder.percent_made}% are done"
        return f"by words and by meaning, with {name}"

    async def close(self) -> None:
        if self._finder:
            await self._finder.close()

    @cached_property
    def _encoder(self) -> Encoder | str:
        return choose_encoder(self._config, self._models)

    async def _loaded(self) -> "Finder":
        if self._finder is None:
            await asyncio.to_thread(importlib.import_module, f"{__package__}.finder")
        from aidaemon.routing.search.finder import Finder

        self._finder = self._finder or Finder(
            self._config,
            self._library,
            self._examples,
            None if isinstance(self._encoder, str) else self._encoder,
            background=self._background,
        )
        return self._finder
