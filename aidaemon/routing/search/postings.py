"""An inverted index in one sorted array, and BM25 over it."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]
Rows = NDArray[np.intp]

# A posting is 64 bits: 32 of a term's hash, 24 of the document's row, and 8 of the count.
_TERM_SHIFT, _ROW_SHIFT = 32, 8
_MAX_ROW, _MAX_COUNT = 2**24 - 1, 2**8 - 1
_K1, _B = 0.8, 0.5


def pack(counts: Mapping[str, int]) -> bytes:
    """A document's postings, not yet with a row."""
    postings = [_hashed(term) | min(count, _MAX_COUNT) for term, count in counts.items()]
    return np.array(postings, np.uint64).tobytes()


def _hashed(term: str) -> int:
    return zlib.crc32(term.encode()) << _TERM_SHIFT


@dataclass(frozen=True)
class Postings:
    """Never changes, so threads can search it while a longer one is made."""

    entries: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    lengths: Scores = field(default_factory=lambda: np.empty(0))

    def extended(self, documents: Sequence[bytes | memoryview]) -> Self:
        """The new documents take the next rows."""
        sizes = np.array([len(document) // 8 for document in documents], np.intp)
        entries = np.frombuffer(bytearray().join([self.entries.data, *documents]), np.uint64)
        added = entries[len(self.entries) :]
        lengths = np.zeros(len(documents))
        starts = (np.cumsum(sizes) - sizes)[sizes > 0]
        lengths[sizes > 0] = np.add.reduceat(added.astype(np.uint8), starts, dtype=np.uint32)
        rows = np.arange(len(documents), dtype=np.uint32) + len(self.lengths)
        added |= np.repeat(rows << _ROW_SHIFT, sizes)
        entries.sort()
        return type(self)(entries, np.concatenate([self.lengths, lengths]))


@dataclass(frozen=True)
class Matches:
    """Each pair of a term and a document that has it."""

    terms: Sequence[str]
    size: int
    # How many of the documents aren't empty. Only they can show that a term is common.
    filled: int
    # For each pair: its index in `terms`, the document's place, and from 0 to 1 how strong it is.
    which: Rows
    places: Rows
    strengths: Scores

    @property
    def frequencies(self) -> Rows:
        return np.bincount(self.which, minlength=len(self.terms))

    def scores(self, frequencies: Rows | None = None) -> Scores:
        """`frequencies`, if given, are among all the documents."""
        if frequencies is None:
            rarity = np.log((self.filled + 1) / (self.frequencies + 0.5))
        else:
            rarity = np.log((self.size + 1) / (frequencies + 0.5))
        weights = rarity[self.which] * self.strengths
        return np.bincount(self.places, weights, self.size).astype(np.float64)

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
        self._entries = postings.entries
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
        hashes = np.array([_hashed(term) for term in terms], np.uint64)
        starts = self._entries.searchsorted(hashes)
        ends = self._entries.searchsorted(hashes | np.uint64(2**_TERM_SHIFT - 1))
        runs = [self._entries[start:end] for start, end in zip(starts, ends, strict=True)]
        found = np.concatenate([self._entries[:0], *runs]).view(np.int64)
        which = np.repeat(np.arange(len(terms)), ends - starts)
        places = self._places[found >> _ROW_SHIFT & _MAX_ROW]
        present = places >= 0
        places, counts = places[present], found[present] & _MAX_COUNT
        strengths = counts / (counts + self._damping[places])
        return Matches(terms, len(self._damping), self._filled, which[present], places, strengths)
