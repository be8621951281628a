"""Keeps what is derived from catalogs and examples, and runs a search over it."""

import asyncio
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from aidaemon.config.load import Config
from aidaemon.core.text import one_line
from aidaemon.llm.encoders import FEW_SKILLS, Encoder
from aidaemon.routing.examples import Examples
from aidaemon.routing.search import smalltalk
from aidaemon.routing.search.embedder import Embedder
from aidaemon.routing.search.lessons import Lessons
from aidaemon.routing.search.lexical import Fields, LexicalIndex
from aidaemon.routing.search.ranking import Ranker
from aidaemon.routing.search.results import Results
from aidaemon.routing.search.scoring import Meaning, Wording
from aidaemon.routing.search.terms import spoken
from aidaemon.routing.search.vectors import Item, VectorSet
from aidaemon.routing.triggers import TriggerIndex
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill
from aidaemon.store.examples import Example
from aidaemon.store.search_cache import SearchCache

# The encoder's time grows with the text, so it gets less.
_SEARCHED_CHARS, _ENCODED_CHARS = 2000, 300
# With fewer skills and characters than this together, ranking takes less than a thread would.
_QUICK = 1000
# Of the vectors, before meaning counts.
_SHARE_NEEDED = 0.9
_SCOPES_KEPT = 16
_PROGRESS_SECS = 5


@dataclass
class _View:
    """The skills of one catalog that may be ranked."""

    skills: Sequence[Skill]
    places: dict[str, int]
    fields: Fields
    vectors: VectorSet | None = None
    lessons: dict[str, Lessons] = field(default_factory=dict)


class Finder:
    def __init__(
        self,
        config: Config,
        library: Library,
        examples: Examples,
        encoder: Encoder | None,
        *,
        background: bool,
    ) -> None:
        self._examples = examples
        self._cache = SearchCache(config.state_dir)
        self._index = LexicalIndex(library, self._cache)
        self._embedder = Embedder(encoder, self._cache, background=background) if encoder else None
        self._few = FEW_SKILLS if config.settings.skills.embeddings == "auto" else 0
        self._small_talk: VectorSet | None = None
        self._views: WeakKeyDictionary[Catalog, _View] = WeakKeyDictionary()
        self._indexing = asyncio.Lock()

    @property
    def embedder(self) -> Embedder | None:
        """Once a catalog has needed it."""
        return self._embedder if self._small_talk else None

    async def find(
        self, text: str, catalog: Catalog, scope: str, limit: int, exclude: Collection[str]
    ) -> Results:
        view = await self._view(catalog)
        if not view.skills or not text.strip():
            return Results()
        lessons = await self._lessons(view, scope, await self._examples.of(scope))
        measure = await self._measure(text, view, lessons)
        excluded = {view.places[skill_id] for skill_id in exclude if skill_id in view.places}

        def rank() -> Results:
            read = _ends(text, _SEARCHED_CHARS)
            triggered = {
                view.places[match.skill.id]: match.weight
                for match in catalog.derived(TriggerIndex).match(read)
                if match.skill.id in view.places
            }
            wording = Wording(read, view.fields, lessons, triggered)
            ranker = Ranker(view.skills, lessons, wording, measure() if measure else None)
            return ranker.results(excluded, limit)

        quick = len(view.skills) + len(text) < _QUICK and catalog.has_derived(TriggerIndex)
        return rank() if quick and not measure else await asyncio.to_thread(rank)

    async def prepare(self, catalog: Catalog) -> None:
        view = await self._view(catalog)
        await self._vector_sets(view, await self._lessons(view, "", ()))
        if self.embedder:
            self.embedder.resume()
        await asyncio.to_thread(self._cache.drop_unused)

    async def complete(self, catalog: Catalog, learnt: Sequence[str]) -> None:
        await self.prepare(catalog)
        if embedder := self.embedder:
            await embedder.check_model()
            await self.prepare(catalog)
            await embedder.vectors_of([(text,) for text in learnt])
            work = embedder.finish()
            while not (await asyncio.wait([work], timeout=_PROGRESS_SECS))[0]:
                if embedder.started:
                    print(f"Making the skills' vectors: {embedder.percent_made}%", file=sys.stderr)

    async def close(self) -> None:
        if self._embedder:
            await self._embedder.close()
        await asyncio.to_thread(self._cache.close)

    async def _view(self, catalog: Catalog) -> _View:
        if catalog not in self._views:
            async with self._indexing:
                if catalog not in self._views:
                    skills = [skill for skill in catalog.enabled if not skill.header.manual]
                    places = {skill.id: place for place, skill in enumerate(skills)}
                    self._views[catalog] = _View(skills, places, await self._index.fields(skills))
        return self._views[catalog]

    async def _lessons(self, view: _View, scope: str, learnt: tuple[Example, ...]) -> Lessons:
        # All who have taught nothing share the headers' examples.
        key = f"of {scope}" if learnt else ""
        lessons = view.lessons.get(key)
        if lessons is None or lessons.learnt is not learnt:
            lessons = await asyncio.to_thread(Lessons, view.skills, view.places, learnt)
        view.lessons.pop(key, None)
        view.lessons[key] = lessons
        if len(view.lessons) > _SCOPES_KEPT:
            del view.lessons[next(iter(view.lessons))]
        return lessons

    async def _vector_sets(
        self, view: _View, lessons: Lessons
    ) -> tuple[VectorSet, VectorSet, VectorSet] | None:
        embedder = self._embedder
        if embedder is None or len(view.skills) <= self._few:
            return None
        if not embedder.holds(view.vectors):
            items = await asyncio.to_thread(lambda: [_item(skill) for skill in view.skills])
            view.vectors = await embedder.vectors_of(items)
        if not embedder.holds(self._small_talk):
            lines = await asyncio.to_thread(smalltalk.lines)
            self._small_talk = await embedder.vectors_of([(line,) for line in lines])
        if not embedder.holds(lessons.vectors):
            lessons.vectors = await embedder.vectors_of([(text,) for text in lessons.texts])
        assert view.vectors and lessons.vectors and self._small_talk
        return view.vectors, lessons.vectors, self._small_talk

    async def _measure(self, text: str, view: _View, lessons: Lessons) -> partial[Meaning] | None:
        """What gives the message's meaning, unless the encoder or too many vectors are lacking."""
        sets = await self._vector_sets(view, lessons)
        if sets is None or self._embedder is None:
            return None
        await self._embedder.catch_up()
        skills, _, small_talk = sets
        if min(skills.share_made, small_talk.share_made) < _SHARE_NEEDED:
            return None
        message = await self._embedder.encode(_ends(text, _ENCODED_CHARS))
        if not all(map(self._embedder.holds, sets)):
            await self._vector_sets(view, lessons)
            self._embedder.resume()
            return None
        if message is None:
            return None
        rows = (each.rows for each in sets)
        return partial(Meaning.of, message, self._embedder.vectors.matrix, lessons, *rows)


def _item(skill: Skill) -> Item:
    name = spoken(skill.name)
    return one_line(f"{name}: {skill.description} {skill.header.when_to_use}"), name


def _ends(text: str, limit: int) -> str:
    """A request stands before or after what was pasted with it."""
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]} {text[-limit // 3 :]}"
