"""Searches one catalog, and keeps what is derived from it and from examples."""

import asyncio
from collections.abc import Sequence
from functools import partial

from aidaemon.core.recent import Recent
from aidaemon.core.text import one_line
from aidaemon.routing.search.embedder import SHARE_NEEDED, Embedder
from aidaemon.routing.search.lessons import Lessons
from aidaemon.routing.search.lexical import Fields
from aidaemon.routing.search.ranking import Ranker
from aidaemon.routing.search.results import Results
from aidaemon.routing.search.samples import Sampled
from aidaemon.routing.search.scoring import Meaning, Wording
from aidaemon.routing.search.terms import ends, spoken
from aidaemon.routing.search.vectors import Item, VectorSet
from aidaemon.routing.triggers import TriggerIndex
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.skill import Skill
from aidaemon.store.examples import Example

_SEARCHED_CHARS = 2000
# With fewer skills and characters than this together, ranking takes less than a thread would.
_QUICK = 1000
_VECTORS_A_SKILL = 5
_SCOPES_KEPT = 16


class Finder:
    def __init__(
        self,
        skills: Sequence[Skill],
        fields: Fields,
        sampled: Sampled | None,
        embedder: Embedder | None,
    ) -> None:
        # Those that may be ranked.
        self.skills = skills
        self._places = {skill.header.id: place for place, skill in enumerate(skills)}
        self._fields = fields
        self._sampled = sampled
        self._embedder = embedder
        self._vectors: VectorSet | None = None
        self._loading = asyncio.Lock()
        self._lessons: Recent[str, Lessons] = Recent(_SCOPES_KEPT)

    async def find(
        self, text: str, catalog: Catalog, lessons: Lessons, limit: int, exclude: Sequence[str]
    ) -> Results:
        excluded = {self._places[skill_id] for skill_id in exclude if skill_id in self._places}

        def match_words() -> Wording:
            read = ends(text, _SEARCHED_CHARS)
            triggered = {
                self._places[match.skill.id]: match.weight
                for match in catalog.derived(TriggerIndex).match(read)
                if match.skill.id in self._places
            }
            samples = self._sampled.field if self._sampled else None
            return Wording(read, self._fields, samples, lessons, triggered)

        def rank() -> Results:
            ranker = Ranker(self.skills, lessons, wording, measure() if measure else None)
            return ranker.results(excluded, limit)

        vectors = len(self._embedder.vectors) if self._embedder else 0
        size = len(self.skills) + len(text) + vectors // _VECTORS_A_SKILL
        quick = size < _QUICK and catalog.has_derived(TriggerIndex)
        # First, since the encoder may be at work on the message meanwhile.
        wording = match_words() if quick else await asyncio.to_thread(match_words)
        measure = await self._measure(self._embedder, text, lessons) if self._embedder else None
        return rank() if quick else await asyncio.to_thread(rank)

    async def prepare(self) -> None:
        lessons = await self.lessons("", ())
        if self._embedder:
            await self._vector_sets(self._embedder, lessons)
            self._embedder.resume()

    async def lessons(self, scope: str, learnt: tuple[Example, ...]) -> Lessons:
        # All who have taught nothing share the headers' examples.
        key = f"of {scope}" if learnt else ""
        lessons = self._lessons.get(key)
        if lessons is None or lessons.learnt is not learnt:
            lessons = await asyncio.to_thread(Lessons, self.skills, self._places, learnt)
            self._lessons.put(key, lessons)
        return lessons

    async def _vector_sets(self, embedder: Embedder, lessons: Lessons) -> tuple[VectorSet, ...]:
        async with self._loading:
            if not embedder.holds(self._vectors):
                self._vectors = await embedder.vectors_of(await asyncio.to_thread(self._items))
        small_talk = await embedder.small_talk()
        if not embedder.holds(lessons.vectors):
            lessons.vectors = await embedder.vectors_of([(text,) for text in lessons.texts])
        assert self._vectors and lessons.vectors
        return self._vectors, lessons.vectors, small_talk

    def _items(self) -> list[Item]:
        items = [skill.derived(_item) for skill in self.skills]
        if self._sampled:
            return [item + more for item, more in zip(items, self._sampled.requests, strict=True)]
        return items

    async def _measure(
        self, embedder: Embedder, text: str, lessons: Lessons
    ) -> partial[Meaning] | None:
        """What gives the message's meaning, unless the encoder or too many vectors are lacking."""
        skills, _, small_talk = sets = await self._vector_sets(embedder, lessons)
        await embedder.catch_up()
        if min(skills.share_made, small_talk.share_made) < SHARE_NEEDED:
            return None
        message = await embedder.encode(text)
        if not all(map(embedder.holds, sets)):
            await self._vector_sets(embedder, lessons)
            embedder.resume()
            return None
        if message is None:
            return None
        rows = [each.rows for each in sets]
        return partial(Meaning, message, embedder.vectors.matrix, lessons, rows)


def _item(skill: Skill) -> Item:
    name = spoken(skill.name)
    # In front, a made-up name would colour how the encoder reads the rest.
    return one_line(f"{skill.description} {skill.header.when_to_use} {name}"), name
