"""The standards and knowledge that go into one prompt, within the project's budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from aidaemon.projects.budget import Split
from aidaemon.projects.documents import Document
from aidaemon.projects.knowledge import Passage


@dataclass(frozen=True)
class Packed:
    standards: Sequence[Passage] = ()
    knowledge: Sequence[Passage] = ()
    left_out: Sequence[Passage] = ()


@dataclass(frozen=True)
class Reading:
    """`required` is always the standards' globs of the skills in question."""

    total: int
    split: Split
    standards: Sequence[Document]
    relevant: Sequence[Passage]

    def room_for_skills(self, required: Iterable[str]) -> int:
        standards = required_standards(self.standards, required)
        return self.split.room_for_skills(self.total, _size(standards), _size(self.relevant))

    def pack(self, skills_taken: int, required: Iterable[str]) -> Packed:
        wanted = required_standards(self.standards, required)
        room = self.split.room_for_standards(self.total, skills_taken, _size(self.relevant))
        standards = _within(wanted, room)
        knowledge = _within(self.relevant, self.total - skills_taken - _size(standards))
        left_out = [part for part in (*wanted, *self.relevant) if part not in standards + knowledge]
        return Packed(standards, knowledge, left_out)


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
