"""An inverted index in a few sorted arrays, and BM25 over it."""

import zlib
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Rows = NDArray[np.intp]

# A posting is 64 bits: 32 of a term's hash, 24 of the document's row, and 8 of the count.
_TERM_SHIFT, _ROW_SHIFT = 32, 8
_MAX_ROW, _MAX_COUNT = 2**24 - 1, 2**8 - 1
# A part is merged with a new one unless it is full, or this many times longer.
_PART_RATIO, _FULL_PART = 8, 2**20
_K1, _B = 0.8, 0.5


def pack(counts: Mapping[str, int]) -> bytes:
    """A document's postings, not yet with a row."""
    hashes = np.frombuffer(hashes_of(counts), np.uint32)
    return _postings(hashes, np.fromiter(counts.values(), np.intp))


def hashes_of(terms: Iterable[str]) -> bytes:
    return array("I", map(zlib.crc32, map(str.encode, terms))).tobytes()


def packed(hashes: bytes) -> bytes:
    """Like `pack`, from a term's hash for each time that it occurs."""
    ordered = np.sort(np.frombuffer(hashes, np.uint32))
    # Not `np.unique`, which takes twice as long on so few.
    changes = np.ones(len(ordered) + 1, bool)
    changes[1:-1] = ordered[1:] != ordered[:-1]
    (edges,) = changes.nonzero()
    return _postings(ordered[edges[:-1]], edges[1:] - edges[:-1])


def _postings(hashes: NDArray[np.uint32], counts: Rows) -> bytes:
    postings: Rows = hashes.astype(np.int64) << _TERM_SHIFT | np.minimum(counts, _MAX_COUNT)
    return postings.tobytes()


@dataclass(frozen=True)
class Postings:
    """Never changes, so threads can search it while a longer one is made."""

    # Each is sorted. In one array, a new document would move all the others.
    parts: tuple[NDArray[np.uint64], ...] = ()
    lengths: Scores = field(default_factory=lambda: np.empty(0))

    def extended(self, documents: Sequence[bytes]) -> Self:
        """The new documents take the next rows."""
        sizes = np.fromiter(map(len, documents), np.intp) // 8
        added = np.frombuffer(bytearray().join(documents), np.uint64)
        lengths = np.zeros(len(documents))
        starts = (np.cumsum(sizes) - sizes)[sizes > 0]
        lengths[sizes > 0] = np.add.reduceat(added.astype(np.uint8), starts, dtype=np.uint32)
        rows = np.arange(len(documents), dtype=np.uint32) + len(self.lengths)
        added |= np.repeat(rows << _ROW_SHIFT, sizes)
        parts = list(self.parts)
        while parts and len(parts[-1]) <= min(_PART_RATIO * len(added), _FULL_PART):
            added = np.concatenate([parts.pop(), added])
        added.sort()
        return type(self)((*parts, added), np.concatenate([self.lengths, lengths]))


@dataclass(frozen=True)
class Matches:
    """Each pair of a term and a document that has it."""

    terms: Sequence[str]
    size: int
    # How many of the documents aren't empty. Only they can show that a term is common.
    filled: int
    # For each pair: its index in `terms`, the document's place, how often the document has the
    # term, and from 0 to 1 how strong that is.
    which: Rows
    places: Rows
    counts: Rows
    strengths: Scores

    @cached_property
    def frequencies(self) -> Rows:
        return np.bincount(self.which, minlength=len(self.terms))

    def scores(self, weights: Scores | float = 1, frequencies: Rows | None = None) -> Scores:
        """`weights` are the terms'. `frequencies`, if given, are among all the documents."""
        if not len(self.which):
            return np.zeros(self.size)
        if frequencies is None:
            rarity = np.log((self.filled + 1) / (self.frequencies + 0.5))
        else:
            rarity = np.log((self.size + 1) / (frequencies + 0.5))
        parts = (weights * rarity)[self.which] * self.strengths
        return np.bincount(self.places, parts, self.size).astype(np.float64)

    def shared(self, places: Sequence[int]) -> dict[int, set[str]]:
        wanted = np.zeros(self.size, bool)
        wanted[list(places)] = True
        pairs = np.flatnonzero(wanted[self.places])
        found: dict[int, set[str]] = {place: set() for place in places}
        for place, term in np.stack([self.places[pairs], self.which[pairs]], 1).tolist():
            found[place].add(self.terms[term])
        return found


class Field:
    """Some rows of an index, each at its place in `rows`, scored as if there were no others."""

    def __init__(self, postings: Postings, rows: Rows) -> None:
        self._parts = postings.parts
        self._places = np.full(len(postings.lengths), -1, np.intp)
        self._places[rows] = np.arange(len(rows))
        lengths = postings.lengths[rows]
        self._filled = int(np.count_nonzero(lengths))
        usual = lengths.sum() / max(self._filled, 1) or 1
        self._damping = _K1 * (1 - _B + _B * lengths / usual)

    @classmethod
    def of(cls, documents: Sequence[bytes]) -> Self:
        return cls(Postings().extended(documents), np.arange(len(documents)))

    def search(self, terms: Sequence[str]) -> Matches:
        lowest = np.frombuffer(hashes_of(terms), np.uint32).astype(np.uint64) << _TERM_SHIFT
        bounds = np.stack([lowest, lowest | (2**_TERM_SHIFT - 1)], 1)
        runs = [
            part[start:end]
            for part in self._parts
            for start, end in part.searchsorted(bounds).tolist()
        ]
        found = np.concatenate([lowest[:0], *runs]).view(np.int64)
        numbers = np.tile(np.arange(len(terms)), len(self._parts))
        which = np.repeat(numbers, np.fromiter(map(len, runs), np.intp))
        places = self._places[found >> _ROW_SHIFT & _MAX_ROW]
        present = places >= 0
        places, counts = places[present], found[present] & _MAX_COUNT
        strengths = counts / (counts + self._damping[places])
        size = len(self._damping)
        return Matches(terms, size, self._filled, which[present], places, counts, strengths)
