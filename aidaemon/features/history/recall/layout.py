"""What ranking needs to know of each passage, in memory. It holds no text."""

from collections.abc import Iterable, Mapping
from sqlite3 import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aidaemon.features.history.recall import store

Numbers = NDArray[np.int64]
Rows = NDArray[np.int32]
Scores = NDArray[np.float32]

STEPS = (-2, 2, -1, 1)
_TWO_AFTER, _BEFORE, _AFTER = map(STEPS.index, (2, -1, 1))
_LAST, _LENGTH, _THREAD = 1, 2, 3

# Rows in one read, which other reads wait for.
_PAGE = 4000
# So many new rows are linked one by one.
_FEW = 200
# A longer pause in a conversation starts another sitting.
_PAUSE_SECS = 3600
# How far a passage's score is evened out for its length, as in BM25.
_BY_LENGTH = 0.3
# A question tells less than a statement.
_TELLING = np.array([1, 0.85], np.float32)


class Layout:
    """Of the passages on some shelves. Rows go by id, and each knows those around it.

    So a new message is added at the end, at a cost that doesn't grow with the past.
    """

    def __init__(self, shelves: Mapping[int, int]) -> None:
        self.shelves = shelves
        # By row, with room to spare. A place sorts by conversation, and within one by time.
        self._ids: Numbers = np.empty(0, np.int64)
        self.places: Numbers = np.empty(0, np.int64)
        self.at: Numbers = np.empty(0, np.int64)
        self.sitting: Rows = np.empty(0, np.int32)
        self._sizes: NDArray[np.uint16] = np.empty(0, np.uint16)
        self._asks: NDArray[np.bool_] = np.empty(0, np.bool_)
        # For each of STEPS, the row that far on in the same sitting, or -1.
        self.around: Rows = np.empty((len(STEPS), 0), np.int32)
        self._count = self._linked = self._all_sizes = 0
        # By sitting: its first and last row, its number of rows, and its conversation.
        self._sittings: Rows = np.empty((4, 0), np.int32)
        self.sitting_count = 0
        # The signs of the vectors of the first so many rows, 64 to a number. A column each.
        self._signs: NDArray[np.uint64] = np.empty((0, 0), np.uint64)
        self.encoded = 0

    def __len__(self) -> int:
        return self._count

    @property
    def ids(self) -> Numbers:
        return self._ids[: self._count]

    def rows_of(self, ids: Numbers) -> Numbers:
        return self.ids.searchsorted(ids)

    def by_length(self, rows: Numbers) -> Scores:
        for_each = np.float32(_BY_LENGTH * self._count / self._all_sizes)
        return np.reciprocal(1 - _BY_LENGTH + self._sizes[rows] * for_each, dtype=np.float32)

    def telling(self, rows: Numbers) -> Scores:
        return _TELLING.take(self._asks[rows])

    def within(self, spans: Iterable[tuple[float, float]]) -> tuple[NDArray[np.bool_], int]:
        """Which sittings fall within those times, and how many rows they have."""
        first, last, lengths, _ = self._sittings[:, : self.sitting_count]
        began, ended, dated = self.at[first], self.at[last], np.zeros(len(first), np.bool_)
        for start, end in spans:
            dated |= (ended >= start) & (began < end)
        return dated, int(lengths[dated].sum())

    def read_on(self, db: Connection, with_vectors: bool) -> bool:
        """Takes in a page of what has been added. Gives whether that was all."""
        last = int(self.ids[-1]) if len(self) else 0
        rows = numbers(store.outlines(db, self.shelves, last, _PAGE)).reshape(-1, 5)
        if len(rows):
            self._add(rows[rows[:, 0].argsort()])
        if len(rows) == _PAGE:
            return False
        new = range(self._linked, len(self))
        if len(new) > _FEW or not all(map(self._link, sorted(new, key=self.places.item))):
            self._link_all()
        self._linked = len(self)
        return not with_vectors or self._read_vectors(db)

    def nearest(self, vector: Scores, count: int) -> Numbers:
        """The ids of about the nearest passages, going by how many signs their vectors share."""
        if self.encoded <= count:
            return self.ids[: self.encoded]
        distances = np.zeros(self.encoded, np.uint16)
        for theirs, own in zip(self._signs, _signs(vector[None])[:, 0], strict=False):
            distances += np.bitwise_count(theirs[: self.encoded] ^ own)
        return self.ids[best(-distances.astype(np.float32), count)]

    def _add(self, new: Numbers) -> None:
        start, self._count = len(self), len(self) + len(new)
        if self._count > len(self._ids):
            self._ids, self.places, self.at, self._sizes, self._asks, self.sitting, self.around = (
                _grown(old, self._count) for old in (*self._read, self.sitting, self.around)
            )
        for column, values in zip(self._read, new.T, strict=True):
            column[start : self._count] = values
        self._all_sizes += int(new[:, 3].sum())

    @property
    def _read(self) -> tuple[NDArray[Any], ...]:
        """The columns of `store.outlines`."""
        return self._ids, self.places, self.at, self._sizes, self._asks

    def _link(self, row: int) -> bool:
        """At the end of its conversation. False if it belongs further up."""
        place, number = self.places.item(row), self.sitting_count
        its = (self._sittings[_THREAD, :number] == place >> 32).nonzero()[0]
        last = self._sittings.item(_LAST, its[-1]) if len(its) else -1
        if last >= 0 and self.places[last] > place:
            return False
        if last >= 0 and abs(self.at[row] - self.at[last]) <= _PAUSE_SECS:
            number, earlier = its[-1], self.around.item(_BEFORE, last)
            self._sittings[_LAST, number] = row
            self._sittings[_LENGTH, number] += 1
            self.around[_AFTER, last] = row
            if earlier >= 0:
                self.around[_TWO_AFTER, earlier] = row
        else:
            last = earlier = -1
            self.sitting_count += 1
            self._sittings = _grown(self._sittings, self.sitting_count)
            self._sittings[:, number] = row, row, 1, place >> 32
        self.sitting[row] = number
        self.around[:, row] = earlier, -1, last, -1
        return True

    def _link_all(self) -> None:
        order = self.places[: len(self)].argsort(kind="stable")
        threads = self.places[order] >> 32
        parted = (np.diff(threads) != 0) | (abs(np.diff(self.at[order])) > _PAUSE_SECS)
        starts = np.append(0, np.flatnonzero(parted) + 1)
        lengths, self.sitting_count = np.diff(starts, append=len(self)), len(starts)
        ends = order[starts], order[starts + lengths - 1]
        self._sittings = np.array([*ends, lengths, threads[starts]], np.int32)
        self.sitting[order] = sitting = np.repeat(np.arange(len(starts), dtype=np.int32), lengths)
        rows, sittings = (np.pad(one, 2, constant_values=-1) for one in (order, sitting))
        for links, step in zip(self.around, STEPS, strict=True):
            there = slice(2 + step, 2 + step + len(self))
            links[order] = np.where(sittings[there] == sitting, rows[there], -1)

    def _read_vectors(self, db: Connection) -> bool:
        made = int(self.ids.searchsorted(store.last_vector(db), "right"))
        end = min(made, self.encoded + _PAGE)
        if end <= self.encoded:
            return True
        ids, vectors = read_vectors(db, self.ids[self.encoded : end])
        if len(ids):
            signs = _signs(vectors)
            if end > self._signs.shape[1]:
                more = np.zeros((len(signs), len(self._ids)), np.uint64)
                more[: len(self._signs), : self._signs.shape[1]] = self._signs
                self._signs = more
            self._signs[:, self.rows_of(ids)] = signs
            self.encoded = end
        return end == made or not len(ids)


def _grown(old: NDArray[Any], needed: int) -> NDArray[Any]:
    """With room for so many in its last dimension. What is spare takes no memory until used."""
    if needed <= old.shape[-1]:
        return old
    new = np.empty((*old.shape[:-1], needed * 3 // 2), old.dtype)
    new[..., : old.shape[-1]] = old
    return new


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
    count, width = vectors.shape
    padded = np.zeros((count, width + -width % 64), np.bool_)
    padded[:, :width] = vectors > 0
    return np.packbits(padded, axis=1).view(np.uint64).T
