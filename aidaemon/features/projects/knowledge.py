"""Finds the parts of a team's documents that bear on a request."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from aidaemon.core.text import one_line
from aidaemon.core.words import stems

_PASSAGE_CHARS = 2500
_MOST_FOUND = 8
_MOST_TERMS = 40
_HEADING = re.compile(r"#{1,6}\s+(\S.*)")


@dataclass(frozen=True, eq=False)
class Document:
    # From the project's root.
    path: str
    # The header's `id`, or else the file's name.
    id: str
    text: str

    @cached_property
    def passages(self) -> list["Passage"]:
        found = []
        for heading, text in _sections(self.text):
            title = f"{self.path}: {one_line(heading, 100)}" if heading else self.path
            topic = stems(f"{heading} {self.id}")
            for piece in _pieces(text):
                excerpt = Excerpt(title, piece, self.path)
                found.append(Passage(excerpt, topic | stems(piece), topic))
        return found


@dataclass(frozen=True)
class Excerpt:
    title: str
    text: str
    # Of the document that a piece of knowledge is from.
    path: str = ""


@dataclass(frozen=True)
class Passage:
    excerpt: Excerpt
    terms: frozenset[str]
    # Those of its heading and its file's name.
    topic: frozenset[str]


class Knowledge:
    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self._all = [passage for document in documents for passage in document.passages]
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, part in enumerate(self._all):
            for term in part.terms:
                self._rows[term].append(row)

    def relevant(self, request: str) -> list[Excerpt]:
        """Best first. One word in common is chance, unless it is the excerpt's very topic."""
        if not self._all:
            return []
        terms = [term for term in stems(request[:4000]) if term in self._rows]
        # The rarest say the most, and cost the least.
        terms = sorted(terms, key=lambda term: (len(self._rows[term]), term))[:_MOST_TERMS]
        scores: dict[int, float] = defaultdict(float)
        signs: Counter[int] = Counter()
        for term in terms:
            rows = self._rows[term]
            if len(rows) > max(len(self._all) // 5, 20):
                break
            weight = math.log(1 + len(self._all) / len(rows))
            for row in rows:
                times = 2 if term in self._all[row].topic else 1
                scores[row] += weight * times
                signs[row] += times
        found = (row for row in scores if signs[row] > 1)
        best = heapq.nlargest(_MOST_FOUND, found, key=lambda row: (scores[row], -row))
        return [self._all[row].excerpt for row in best if scores[row] * 3 >= scores[best[0]]]


def _sections(text: str) -> Iterator[tuple[str, str]]:
    heading, in_code = "", False
    lines: list[str] = []
    for line in text.split("\n"):
        in_code ^= line.lstrip().startswith(("```", "~~~"))
        if not in_code and (match := _HEADING.fullmatch(line)):
            yield heading, "\n".join(lines)
            heading, lines = match[1], []
        else:
            lines.append(line)
    yield heading, "\n".join(lines)


def _pieces(text: str) -> Iterator[str]:
    """Cut between paragraphs where that can be done."""
    start = 0
    while start < len(text):
        end = start + _PASSAGE_CHARS
        if end < len(text) and (gap := text.rfind("\n\n", start + _PASSAGE_CHARS // 3, end)) > 0:
            end = gap
        if piece := text[start:end].strip():
            yield piece
        start = end
