"""One person's examples and the headers' own, made ready for ranking."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from aidaemon.routing.search.postings import Field, Rows, pack
from aidaemon.routing.search.terms import count_terms
from aidaemon.routing.search.vectors import Vector, VectorSet, unit
from aidaemon.skills.skill import Skill
from aidaemon.store.examples import MAX_EACH_SKILL, Example

# Against 1 for the description.
_EXAMPLE_WEIGHT = 0.8


@dataclass(frozen=True, slots=True)
class KnownRequest:
    # Its place in `Lessons.texts`.
    number: int
    text: str
    serves: bool


class Lessons:
    def __init__(
        self, skills: Sequence[Skill], places: Mapping[str, int], learnt: tuple[Example, ...]
    ) -> None:
        self.learnt = learnt
        said = {
            (place, text): True
            for place, skill in enumerate(skills)
            for text in skill.header.examples[:MAX_EACH_SKILL]
        }
        for example in learnt:
            if example.skill_id in places:
                said[places[example.skill_id], example.text] = example.cause != "wrong"
        self.texts = [text for _, text in said]
        self.vectors: VectorSet | None = None
        self.of: dict[int, list[KnownRequest]] = defaultdict(list)
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        for number, ((place, text), serves) in enumerate(said.items()):
            self.of[place].append(KnownRequest(number, text, serves))
            if serves:
                counts[place].update(count_terms(text))
        # The places of the skills that have a request that they serve.
        self.taught = list(counts)
        self.field = Field.of([pack(counts[p]) if p in counts else b"" for p in range(len(skills))])
        self._centres: tuple[Rows, Rows, Vector] | None = None

    def centres(self, matrix: Vector, skill_rows: Rows, example_rows: Rows) -> Vector:
        """A vector for each taught skill. As a mean, it is little moved by one bad example."""
        kept = self._centres
        if kept and kept[0] is skill_rows and kept[1] is example_rows:
            return kept[2]
        sums = np.zeros((len(self.taught), matrix.shape[1]), np.float32)
        for total, place in zip(sums, self.taught, strict=True):
            rows = example_rows[[lesson.number for lesson in self.of[place] if lesson.serves]]
            total += _EXAMPLE_WEIGHT * matrix[rows[rows >= 0]].sum(axis=0)
            if skill_rows[place] >= 0:
                total += matrix[skill_rows[place]]
        centres = unit(sums)
        self._centres = (skill_rows, example_rows, centres)
        return centres
