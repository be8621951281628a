"""What ranking needs to know of each passage, in memory. It holds no text."""

from collections.abc import Mapping
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from aidaemon.features.history.recall import store

Numbers = NDArray[np.int64]
Scores = NDArray[np.float32]

# Rows in one read, which other reads wait for.
_PAGE = 4000
# A longer pause in a conversation starts another sitting.
_PAUSE_SECS = 3600
# How far a passage's score is evened out for its length, as in BM25.
_BY_LENGTH = 0.3
# A question tells less than a statement.
_ASKING = 0.85


class Layout:
    """Of the passages on some shelves. Rows go by conversation, and within one by time."""

    def __init__(self, shelves: Mapping[int, int]) -> None:
        self.shelves = shelves
        # By row.
        self.ids: Numbers = np.empty(0, np.int64)
        self.at: Numbers = np.empty(0, np.int64)
        self.sitting: Numbers = np.empty(0, np.int64)
        self.by_length: Scores = np.empty(0, np.float32)
        self.telling: Scores = np.empty(0, np.float32)
        # The first row of each sitting.
        self.starts: Numbers = np.empty(0, np.int64)
        self._places: Numbers = np.empty(0, np.int64)
        self._sizes: Scores = np.empty(0, np.float32)
        # The ids in their own order, and the row of each.
        self._sorted_ids: Numbers = np.empty(0, np.int64)
        self._rows: Numbers = np.empty(0, np.int64)
        # The signs of the vectors of the first so many of those, 64 to a number. A column each.
        self._signs: NDArray[np.uint64] = np.empty((0, 0), np.uint64)
        self.encoded = 0

    def __len__(self) -> int:
        return len(self.ids)

    def rows_of(self, ids: Numbers) -> Numbers:
        return self._rows[np.searchsorted(self._sorted_ids, ids)]

    def read_on(self, db: Connection, with_vectors: bool) -> bool:
        """Takes in a page of what has been added. Gives whether that was all."""
        last = int(self._sorted_ids[-1]) if len(self) else 0
        rows = numbers(store.outlines(db, self.shelves, last, _PAGE)).reshape(-1, 5)
        if len(rows):
            self._add(rows[np.argsort(rows[:, 0])])
        return len(rows) < _PAGE and (not with_vectors or self._read_vectors(db))

    def nearest(self, vector: Scores, count: int) -> Numbers:
        """The ids of about the nearest passages, going by how many signs their vectors share."""
        distances = np.zeros(self.encoded, np.uint16)
        for theirs, own in zip(self._signs, _signs(vector[None])[:, 0], strict=False):
            distances += np.bitwise_count(theirs[: self.encoded] ^ own)
        return self._sorted_ids[best(-distances.astype(np.float32), count)]

    def _add(self, new: Numbers) -> None:
        ids, places, at, sizes, asks = new.T
        self._sorted_ids = np.append(self._sorted_ids, ids)
        order = np.argsort(places, kind="stable")
        before = np.searchsorted(self._places, places[order], "right")
        # Each old row moves down by the number of new ones that go in above it.
        moves = np.repeat(np.arange(len(new) + 1), np.diff(before, prepend=0, append=len(self)))
        new_rows = (before + np.arange(len(new)))[np.argsort(order)]
        self._rows = np.append(self._rows + moves[self._rows], new_rows)
        self.ids = np.insert(self.ids, before, ids[order])
        self.at = np.insert(self.at, before, at[order])
        self.telling = np.insert(self.telling, before, np.where(asks[order], _ASKING, 1))
        self._places = np.insert(self._places, before, places[order])
        self._sizes = np.insert(self._sizes, before, sizes[order])
        self.by_length = 1 / (1 - _BY_LENGTH + self._sizes * (_BY_LENGTH / self._sizes.mean()))
        parted = (np.diff(self._places >> 32) != 0) | (abs(np.diff(self.at)) > _PAUSE_SECS)
        self.starts = np.append(0, np.flatnonzero(parted) + 1)
        lengths = np.diff(self.starts, append=len(self))
        self.sitting = np.repeat(np.arange(len(lengths)), lengths)

    def _read_vectors(self, db: Connection) -> bool:
        made = int(np.searchsorted(self._sorted_ids, store.last_vector(db), "right"))
        end = min(made, self.encoded + _PAGE)
        if end <= self.encoded:
            return True
        ids, vectors = read_vectors(db, self._sorted_ids[self.encoded : end])
        if len(ids):
            signs = _signs(vectors)
            if end > self._signs.shape[1]:
                more = np.zeros((len(signs), len(self) + _PAGE // 5), np.uint64)
                more[: len(self._signs), : self._signs.shape[1]] = self._signs
                self._signs = more
            self._signs[:, np.searchsorted(self._sorted_ids, ids)] = signs
            self.encoded = end
        return end == made or not len(ids)


def numbers(text: str) -> Numbers:
    return np.fromstring(text, np.int64, sep=",")


def best(scores: NDArray[np.floating], count: int) -> Numbers:
    """Where the highest are, in no order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(scores, -count)[-count:]


def packed(vector: bytes) -> bytes:
    """A quarter of the size. Only its direction matters, so the scale is not kept."""
    values = np.frombuffer(vector, np.float32)
    return np.rint(values * (127 / max(abs(values).max(), 1e-9))).astype(np.int8).tobytes()


def read_vectors(db: Connection, ids: Numbers) -> tuple[Numbers, NDArray[np.int8]]:
    found, data = store.vectors(db, ids.tolist())
    return np.array(found, np.int64), np.frombuffer(data, np.int8).reshape(len(found) or 1, -1)


def _signs(vectors: Scores | NDArray[np.int8]) -> NDArray[np.uint64]:
    padded = np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % 64)))
    return np.packbits(padded, axis=1).view(np.uint64).T
