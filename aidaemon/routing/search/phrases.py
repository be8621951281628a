"""Runs of words that a message shares with a few skills, which tell like skills apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aidaemon.routing.search.postings import Rows, Scores, hashes_of

# Beyond so many, a text's words cost more memory than their order tells.
_MOST_WORDS = 1000
_BREAK = bytes(2)


def in_order(hashes: bytes) -> bytes:
    """Two bytes of each word's hash: one word may then pass for another, but seldom a whole run."""
    return np.frombuffer(hashes, np.uint32)[:_MOST_WORDS].astype("<u2").tobytes()


@dataclass(frozen=True)
class Phrases:
    """Some rows of a list of texts, each at its place in `rows`."""

    texts: Sequence[bytes]
    rows: Rows

    def scores(self, words: Sequence[str], length: int, places: Sequence[int]) -> Scores:
        """For each of those places. A run counts for more, the fewer of them have it."""
        texts = [self.texts[row] for row in self.rows[list(places)].tolist()]
        if len(words) < length or not any(texts):
            return np.zeros(len(places))
        message, joined = in_order(hashes_of(words)), _BREAK.join(texts)
        opens = np.zeros(2**16, bool)
        opens[np.frombuffer(message, "<u2")] = True
        (starts,) = opens.take(np.frombuffer(joined, "<u2")).nonzero()
        wanted = np.sort(_runs(message, length, np.arange(len(message) // 2 - length + 1)))
        found = _runs(joined, length, starts)
        which = wanted[:-1].searchsorted(found)
        same = wanted[which] == found
        ends = np.cumsum([len(text) // 2 + 1 for text in texts])
        has = np.zeros((len(texts), len(wanted)))
        has[ends.searchsorted(starts[same], "right"), which[same]] = 1
        scores: Scores = (has * np.log((len(texts) + 1) / (has.sum(0) + 0.5))).sum(1)
        return scores


def _runs(text: bytes, length: int, starts: Rows) -> NDArray[np.uint64]:
    """The run of up to four words at each start, as one number."""
    fours = np.ndarray(len(text) // 2, "<u8", text + 3 * _BREAK, strides=(2,))
    runs: NDArray[np.uint64] = fours[starts] & (2 ** (16 * length) - 1)
    return runs
