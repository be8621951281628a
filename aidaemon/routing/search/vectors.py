"""The vectors of one encoder, in one matrix, filled from the cache or as they are made."""

import asyncio
import functools
from collections.abc import Mapping, Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from aidaemon.core.errors import ModelError
from aidaemon.routing.search.postings import Rows
from aidaemon.store.search_cache import SearchCache, key_of

Vector = NDArray[np.float32]
# A text, perhaps with a title, and then perhaps sample requests. Encoded apart, the short ones
# aren't drowned by a long text.
Item = tuple[str, ...]

# Against 1 for the text. The samples share theirs.
_TITLE_WEIGHT, _SAMPLES_WEIGHT = 0.6, 2
_LOADED_AT_ONCE = 1000
_SAME_MODEL = 0.98


def unit(vectors: Vector) -> Vector:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-9), np.float32)


def cosines(matrix: Vector, vector: Vector) -> Vector:
    # Not `@`, which wakes a BLAS thread on every core and is slower when they are busy.
    found: Vector = np.einsum("ij,j->i", matrix, vector)
    return found


def blended(parts: Sequence[bytes]) -> bytes:
    """An item's vector, from those of its texts."""
    total, *others = (np.frombuffer(part, np.float32) for part in parts)
    for title in others[:1]:
        total = total + _TITLE_WEIGHT * title
    if samples := others[1:]:
        total = total + _SAMPLES_WEIGHT * np.mean(samples, axis=0)
    return unit(total).tobytes()


class Vectors:
    """Rows are only ever added, so a thread can read `matrix` meanwhile."""

    def __init__(self, cache: SearchCache, identity: str, sample: bytes = b"") -> None:
        """`sample` is the model's vector for a fixed text, which tells it from a namesake."""
        self.sample = sample
        self._cache = cache
        self._rows: dict[bytes, int] = {}
        self._room: Vector = np.empty((0, 0), np.float32)
        # Each new catalog asks again for nearly the same items.
        self._key_of = functools.cache(lambda item: key_of(identity, *item))

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def matrix(self) -> Vector:
        return self._room[: len(self)]

    def rows(self, keys: Sequence[bytes]) -> Rows:
        """-1 where there is no vector yet."""
        return np.fromiter(map(self._rows.get, keys, repeat(-1)), np.intp)

    async def load(self, items: Sequence[Item]) -> tuple[list[bytes], dict[bytes, Item]]:
        """The key of each item, and the items whose vectors have yet to be made."""
        keys = await asyncio.to_thread(lambda: list(map(self._key_of, items)))
        absent = [key for key in keys if key not in self._rows]
        for start in range(0, len(absent), _LOADED_AT_ONCE):
            some = absent[start : start + _LOADED_AT_ONCE]
            model = self._model()
            found = await asyncio.to_thread(self._cache.get, [model + key for key in some])
            self._keep({key.removeprefix(model): data for key, data in found.items()})
        pairs = zip(keys, items, strict=True) if absent else ()
        return keys, {key: item for key, item in pairs if key not in self._rows}

    async def add(self, made: Mapping[bytes, bytes]) -> None:
        self._keep(made)
        model = self._model()
        await asyncio.to_thread(self._cache.put, {model + key: made[key] for key in made})

    def is_of(self, sample: bytes) -> bool:
        """Whether these are by the model that gave that. A server's rounding varies a little."""
        ours, theirs = (np.frombuffer(data, np.float32) for data in (self.sample, sample))
        return len(ours) == len(theirs) and float(ours @ theirs) > _SAME_MODEL

    def _model(self) -> bytes:
        return self.sample and key_of(self.sample.hex())

    def parse(self, data: bytes) -> Vector:
        vector = np.frombuffer(data, np.float32)
        if self._rows and len(vector) != self._room.shape[1]:
            raise ModelError("Its vectors are not all of one size.")
        return vector

    def _keep(self, vectors: Mapping[bytes, bytes]) -> None:
        for key, data in vectors.items():
            if key in self._rows:
                continue
            vector, row = self.parse(data), len(self)
            if row == len(self._room):
                # Pages that are never written take no memory.
                room = np.empty((max(2 * row, 1024), len(vector)), np.float32)
                room[:row] = self.matrix.reshape(row, len(vector))
                self._room = room
            self._room[row] = vector
            self._rows[key] = row


class VectorSet:
    """The vectors of a list of items, as far as they are made."""

    def __init__(self, vectors: Vectors, keys: Sequence[bytes]) -> None:
        self.vectors = vectors
        self._keys = keys
        self._rows, self._looked_at = vectors.rows(keys), len(vectors)
        self._made: Vector | None = None

    @property
    def rows(self) -> Rows:
        """The very same array until more of them are made."""
        if self._looked_at != len(self.vectors) and (self._rows < 0).any():
            self._rows, self._looked_at = self.vectors.rows(self._keys), len(self.vectors)
            self._made = None
        return self._rows

    @property
    def made(self) -> Vector:
        """A copy of those that there are, so only for a short list."""
        rows = self.rows
        if self._made is None:
            self._made = self.vectors.matrix[rows[rows >= 0]]
        return self._made

    @property
    def share_made(self) -> float:
        return float((self.rows >= 0).mean()) if self._keys else 1
