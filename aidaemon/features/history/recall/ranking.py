"""Ranks one person's passages for a message. All that it counts is counted among theirs alone."""

import math
from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from aidaemon.core.people import Actor
from aidaemon.features.history.recall import store
from aidaemon.features.history.recall.cues import Cues
from aidaemon.features.history.recall.forms import forms
from aidaemon.features.history.recall.layout import (
    STEPS,
    Layout,
    Numbers,
    Scores,
    best,
    numbers,
    read_vectors,
)
from aidaemon.features.history.recall.passages import Hit
from aidaemon.routing.search.embedder import SHARE_NEEDED, Embedder
from aidaemon.routing.search.vectors import Vector, cosines, unit

_HITS = 80
# A word counts for the passages around it too, by how far after it they come. An answer seldom
# repeats the words of its question.
_BY_STEP = {-2: 0.3, -1: 0.4, 0: 1, 1: 0.5, 2: 0.4}
_SHARES = np.array([[_BY_STEP[step]] for step in (*STEPS, 0)], np.float32)
_GENERAL_WEIGHT = 0.6
_DATE_WEIGHT = 1.5
_MEANING_WEIGHT = 0.7
# In a short history every word would look common.
_LEAST_PASSAGES = 200
# So many are compared by their whole vectors.
_NEAREST = 300
_LEAST_SPREAD = 0.2
# A term in more passages than this is not read whole, or a search would grow with the past.
COMMON = 20_000

# The share of a message's subject that a passage must cover. The more passages, the more of it
# one covers by chance, so it grows with the logarithm of their number.
_NEEDED, _NEEDED_AT, _NEEDED_GROWTH, _LEAST_NEEDED = 0.27, 500, 0.05, 0.2
# So much more for a request that anyone could make.
_IMPERSONAL = 0.15
# As many rare words as this are the whole of a subject, however long the message.
_WHOLE_SUBJECT = 7
# The same for meaning, as a share of the way from an unrelated text to the message. The greatest of
# many chance likenesses grows with the root of their number's logarithm.
_NEAR_ENOUGH, _NEAR_IMPERSONAL = 0.2, 0.08
_UNRELATED_PERCENTILE = 5

_KEPT_LAYOUTS, _KEPT_PASSAGES = 1000, 500_000


@dataclass(frozen=True)
class Meaning:
    vector: Vector
    # The encoder that made it.
    encoder: str
    # Its cosine with the furthest lines of small talk. Encoders differ widely in how they spread
    # their cosines, so this stands for zero.
    unrelated: float


async def meaning_of(text: str, embedder: Embedder) -> Meaning | None:
    """None while the encoder is starting, or fails."""
    small_talk = await embedder.small_talk()
    if small_talk.share_made < SHARE_NEEDED:
        return None
    vector = await embedder.encode(text)
    if vector is None or not embedder.holds(small_talk):
        return None
    near = cosines(small_talk.made, vector)
    return Meaning(vector, embedder.model, _percentile(near, _UNRELATED_PERCENTILE))


class Ranker:
    """Only the database's reader calls it, so one thread at a time, and at one moment."""

    def __init__(self) -> None:
        self._layouts: dict[tuple[int, ...], Layout] = {}

    def rank(
        self, db: Connection, actor: Actor, cues: Cues, meaning: Meaning | None, least: float
    ) -> list[Hit] | None:
        """Best first, and none unless one has the `least` match.

        None while there is more of the layout to read: call it again.
        """
        if not (shelves := store.shelves(db, actor)):
            return []
        if meaning and meaning.encoder != store.encoder(db):
            meaning = None
        layout = self._layout(shelves)
        if not layout.read_on(db, with_vectors=meaning is not None):
            return None
        return _Search(db, layout).hits(cues, meaning, least) if len(layout) else []

    def _layout(self, shelves: dict[int, int]) -> Layout:
        kept, key = self._layouts, tuple(sorted(shelves))
        layout = kept.pop(key, None)
        if layout is None or layout.shelves != shelves:
            layout, passages = Layout(shelves), sum(map(len, kept.values()))
            while len(kept) >= _KEPT_LAYOUTS or passages > _KEPT_PASSAGES:
                passages -= len(kept.pop(next(iter(kept))))
        kept[key] = layout
        return layout


class _Search:
    """Scores are kept by row. One more, at -1, takes what spills over the end of a sitting."""

    def __init__(self, db: Connection, layout: Layout) -> None:
        self._db, self._layout = db, layout
        self._count = max(len(layout), _LEAST_PASSAGES)
        self._scores: Scores = np.zeros(len(layout) + 1, np.float32)
        # The part of a score that is for the subject's words, whatever a passage's length.
        self._covered: Scores = np.zeros(len(layout) + 1, np.float32)
        self._has_a_word = np.zeros(len(layout), np.bool_)
        self._sittings: Scores = np.zeros(layout.sitting_count, np.float32)

    def hits(self, cues: Cues, meaning: Meaning | None, least: float) -> list[Hit]:
        layout, subjects = self._layout, len(cues.subjects)
        having = self._having([*cues.subjects, *cues.general])
        subject = sum(self._add_term(*term, is_subject=True) for term in having[:subjects])
        for term in having[subjects:]:
            self._add_term(*term, is_subject=False)
        likeness = self._add_meaning(meaning, cues.is_personal) if meaning else None
        dated = self._add_dates(cues.spans) if cues.spans else None
        if dated is not None and not subjects:
            self._scores[:-1] += dated[layout.sitting[: len(layout)]]
        rows, scores = self._best()
        in_time = np.zeros(len(rows)) if dated is None else dated[layout.sitting[rows]]
        whole = min(subject, _WHOLE_SUBJECT * math.log(self._count))
        shares = self._covered[rows] / (whole or 1)
        matches = (shares * (1 + in_time) if whole else in_time) / self._needed(cues)
        if likeness is not None:
            matches = np.maximum(matches, likeness[rows])
        if not len(rows) or matches.max() < least:
            return []
        chosen = layout.ids[rows].tolist()
        found = store.passages(self._db, layout.shelves, chosen)
        columns = [column.tolist() for column in (scores, self._has_a_word[rows], shares, matches)]
        return list(map(Hit, map(found.__getitem__, chosen), *columns))

    def _best(self) -> tuple[Numbers, NDArray[np.floating]]:
        """Rows, with their scores. Among equals, the latest comes first."""
        layout = self._layout
        rows = (self._scores[:-1] > 0).nonzero()[0]
        scores = (self._scores[rows] + self._sittings[layout.sitting[rows]]) * layout.telling(rows)
        exact = scores + layout.at[rows] * 1e-16
        top = best(exact, _HITS)
        top = top[np.lexsort((rows[top], layout.places[rows[top]], -exact[top]))]
        return rows[top], exact[top]

    def _needed(self, cues: Cues) -> float:
        growth = _NEEDED_GROWTH * math.log(len(self._layout) / _NEEDED_AT)
        return max(_NEEDED + growth + _IMPERSONAL * (not cues.is_personal), _LEAST_NEEDED)

    def _having(self, terms: list[str]) -> list[tuple[Numbers, int]]:
        """For each, the rows that it counts for, and about how many have it.

        A common one counts for those that were indexed last, and those that have a rare one too.
        """
        layout = self._layout
        queries = [store.any_of(layout.shelves, forms(term)) for term in terms]
        latest = [layout.rows_of(numbers(ids)) for ids in store.having(self._db, queries, COMMON)]
        found = [(rows, len(rows)) for rows in latest]
        rare = " OR ".join(queries[at] for at, rows in enumerate(latest) if 0 < len(rows) < COMMON)
        for at, rows in enumerate(latest):
            if len(rows) == COMMON:
                first = int(rows.min())
                if rare:
                    (ids,) = store.having(self._db, [f"({queries[at]}) AND ({rare})"], COMMON)
                    both = layout.rows_of(numbers(ids))
                    rows = np.append(rows, both[both < first])
                found[at] = rows, COMMON * len(layout) // (len(layout) - first)
        return found

    def _add_term(self, rows: Numbers, having: int, is_subject: bool) -> float:
        """Gives how much it tells."""
        layout, rarity = self._layout, _rarity(max(having, 1), self._count)
        if not having:
            return rarity
        weight = 1 if is_subject else _GENERAL_WEIGHT
        # Where a row comes twice, numpy assigns the last, which is the greater share.
        near: Numbers = np.concatenate((layout.around.take(rows, 1), rows[None]))
        self._scores[near] += _SHARES * (layout.by_length(rows) * (rarity * weight))
        if is_subject:
            self._has_a_word[rows] = True
            self._covered[near] += _SHARES * rarity
        counts = np.bincount(layout.sitting[rows])
        sittings = (counts > 0).nonzero()[0]
        counts, among = counts[sittings], len(self._sittings)
        among_sittings = _rarity(min(len(sittings) * having // len(rows), among), among)
        self._sittings[sittings] += counts / (counts + 1) * (among_sittings * weight)
        return rarity

    def _add_meaning(self, meaning: Meaning, is_personal: bool) -> Scores | None:
        """Gives, by row, how the likeness of the nearest passages compares with what is needed."""
        layout = self._layout
        ids, vectors = read_vectors(self._db, layout.nearest(meaning.vector, _NEAREST))
        if not len(ids):
            return None
        near = cosines(unit(vectors.astype(np.float32)), meaning.vector)
        floor = min(near.min(), near.max() - _LEAST_SPREAD * (1 - meaning.unrelated))
        floor = max(floor, meaning.unrelated)
        gains = (near - floor).clip(0) / max(near.max() - floor, 1e-6)
        weight = _MEANING_WEIGHT * math.log(self._count)
        rows, likeness = layout.rows_of(ids), np.zeros(len(layout), np.float32)
        self._scores[rows] += gains * weight
        needed = _NEAR_ENOUGH * math.sqrt(math.log(len(layout) + 4))
        needed += _NEAR_IMPERSONAL * (not is_personal)
        way = (near - meaning.unrelated) / max(1 - meaning.unrelated, 1e-6)
        likeness[rows] = way / needed
        return likeness

    def _add_dates(self, spans: list[tuple[float, float]]) -> NDArray[np.bool_]:
        """Gives which sittings fall within them."""
        dated, passages = self._layout.within(spans)
        self._sittings += dated * np.float32(_DATE_WEIGHT * _rarity(passages, self._count))
        return dated


def _percentile(values: Scores, percent: int) -> float:
    """As numpy's own, which is slow to set up."""
    (low, rest), ordered = divmod((len(values) - 1) * percent, 100), np.sort(values)
    return float(ordered[low] + (ordered[low + (rest > 0)] - ordered[low]) * rest / 100)


def _rarity(having: int | np.integer, among: int) -> float:
    return math.log(1 + (among - int(having) + 0.5) / (int(having) + 0.5))
