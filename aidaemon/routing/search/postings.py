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
_K1, _B = 1.2, 0.75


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

    def extended(self, documents: Sequence[bytes]) -> Self:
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


class Field:
    """Some rows of an index, scored as if the others weren't there."""

    def __init__(self, postings: Postings, rows: Rows) -> None:
        self._entries = postings.entries
        self._size = len(rows)
        self._places = np.full(len(postings.lengths), -1, np.intp)
        self._places[rows] = np.arange(len(rows))
        lengths = postings.lengths[rows]
        usual = lengths.sum() / max(np.count_nonzero(lengths), 1) or 1
        self._damping = _K1 * (1 - _B + _B * lengths / usual)

    @classmethod
    def of(cls, documents: Sequence[bytes]) -> Self:
        return cls(Postings().extended(documents), np.arange(len(documents)))

    def matches(self, term: str) -> tuple[Rows, Scores]:
        """The places of the documents that have the term, and how strongly, from 0 to 1."""
        low = _hashed(term)
        bounds = np.array([low, low | 2**_TERM_SHIFT - 1], np.uint64)
        start, end = self._entries.searchsorted(bounds)
        found = self._entries[start:end].view(np.int64)
        places = self._places[found >> _ROW_SHIFT & _MAX_ROW]
        present = places >= 0
        places, counts = places[present], found[present] & _MAX_COUNT
        return places, counts / (counts + self._damping[places])

    def scores(self, terms: Mapping[str, float]) -> Scores:
        scores = np.zeros(self._size)
        for term, weight in terms.items():
            places, strengths = self.matches(term)
            rarity = np.log((self._size + 1) / (len(places) + 0.5))
            scores[places] += weight * rarity * strengths
        return scores
