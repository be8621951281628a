"""Search as the rest of the daemon sees it."""

import asyncio
from collections.abc import Collection

import numpy as np

from aidaemon.config.load import Config
from aidaemon.llm.models import Models
from aidaemon.routing.examples import Examples
from aidaemon.routing.search.lexical import Fields, LexicalIndex, head_text
from aidaemon.routing.search.results import Hit, Results
from aidaemon.routing.search.terms import count_terms, count_words, stem
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill
from aidaemon.store.database import Database
from aidaemon.store.search_cache import SearchCache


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
        self._library = library
        self._cache = SearchCache(config.state_dir)
        self._index = LexicalIndex(library, self._cache)
        self._lock = asyncio.Lock()
        self._last: tuple[Catalog, list[Skill], Fields] | None = None

    async def find(
        self,
        text: str,
        catalog: Catalog,
        scope: str,
        *,
        limit: int = 20,
        exclude: Collection[str] = (),
    ) -> Results:
        async with self._lock:
            if self._last is None or self._last[0] is not catalog:
                skills = [skill for skill in catalog.enabled if not skill.header.manual]
                self._last = (catalog, skills, await self._index.fields(skills))
            _, skills, fields = self._last
        words = count_words(text[:2000])
        terms = {stem(word): 1.0 for word in words}
        scores = fields.head.scores(terms) + fields.body.scores(terms)
        ranking, candidates = [], []
        for place in np.argsort(-scores)[: limit + len(exclude)]:
            skill = skills[place]
            if scores[place] > 0 and skill.id not in exclude:
                own = count_terms(head_text(skill.header))
                shared = [f'"{word}"' for word in words if stem(word) in own]
                reason = f"it shares the words {', '.join(shared[:3]) or 'of its text'}"
                ranking.append(Hit(skill, float(scores[place]), reason))
                if len(shared) > 1:
                    candidates.append(ranking[-1])
        return Results(ranking[:limit], candidates[:10])

    async def prepare(self) -> None:
        await self.find("", await self._library.catalog(), "")

    async def complete(self) -> None:
        await self.prepare()

    def describe(self) -> str:
        return "by words"

    async def close(self) -> None:
        await asyncio.to_thread(self._cache.close)
