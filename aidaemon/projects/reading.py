"""The standards and knowledge that go into one prompt, within the project's budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from aidaemon.core.text import clip
from aidaemon.projects.budget import Split
from aidaemon.projects.documents import Document
from aidaemon.projects.knowledge import Passage


@dataclass(frozen=True)
class Packed:
    standards: Sequence[Passage] = ()
    knowledge: Sequence[Passage] = ()
    left_out: Sequence[Passage] = ()
    guidance: Sequence[Passage] = ()


@dataclass(frozen=True)
class Reading:
    """`required` is always the standards' globs of the skills in question."""

    total: int
    split: Split
    standards: Sequence[Document]
    relevant: Sequence[Passage]
    guidance: Sequence[Passage] = ()

    @cached_property
    def _guidance(self) -> list[Passage]:
        """In half the room at most. The main file is cut to fit; an import is left out."""
        room = self.total // 2
        main = [replace(p, text=clip(p.text, room - len(p.title))) for p in self.guidance[:1]]
        return main + _within(self.guidance[1:], room - _size(main))

    @property
    def _shared(self) -> int:
        return self.total - _size(self._guidance)

    def room_for_skills(self, required: Iterable[str]) -> int:
        standards = required_standards(self.standards, required)
        return self.split.room_for_skills(self._shared, _size(standards), _size(self.relevant))

    def pack(self, skills_taken: int, required: Iterable[str]) -> Packed:
        wanted = required_standards(self.standards, required)
        room = self.split.room_for_standards(self._shared, skills_taken, _size(self.relevant))
        standards = _within(wanted, room)
        knowledge = _within(self.relevant, self._shared - skills_taken - _size(standards))
        kept = [*self._guidance, *standards, *knowledge]
        left_out = [p for p in (*self.guidance[1:], *wanted, *self.relevant) if p not in kept]
        return Packed(standards, knowledge, left_out, self._guidance)


def required_standards(standards: Sequence[Document], patterns: Iterable[str]) -> list[Passage]:
    """In the order asked for. Of two with one id, the first is taken."""
    found: dict[str, Passage] = {}
    for pattern in patterns:
        for document in _matching(tuple(standards), pattern.upper()):
            title = f"{document.id} ({document.path})"
            found.setdefault(document.id.upper(), Passage(title, document.text))
    return list(found.values())


@lru_cache(maxsize=64)
def _matching(standards: tuple[Document, ...], pattern: str) -> list[Document]:
    return [document for document in standards if fnmatchcase(document.id.upper(), pattern)]


def _size(passages: Iterable[Passage]) -> int:
    return sum(len(passage.title) + len(passage.text) for passage in passages)


def _within(passages: Iterable[Passage], room: int) -> list[Passage]:
    """Each whole or not at all: half a rule would mislead."""
    kept = []
    for passage in passages:
        if (size := _size([passage])) <= room:
            kept.append(passage)
            room -= size
    return kept
