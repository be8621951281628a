"""Ranks one person's passages for a message. All that it counts is counted among theirs alone."""

import math
from dataclasses import dataclass
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from aidaemon.core.people import Actor
from aidaemon.features.history.recall import store
from aidaemon.features.history.recall.cues import Cues
from aidaemon.features.history.recall.layout import Layout, Numbers, Scores, best, read_vectors
from aidaemon.features.history.recall.passages import Hit
from aidaemon.routing.search.embedder import SHARE_NEEDED, Embedder
from aidaemon.routing.search.vectors import Vector, cosines, unit

_HITS = 80
# A word counts for the passages around it too, by how far after it they come. An answer seldom
# repeats the words of its question.
_AROUND = {-2: 0.3, 2: 0.4, -1: 0.4, 1: 0.5, 0: 1.0}
_GENERAL_WEIGHT = 0.6
_DATE_WEIGHT = 1.5
_MEANING_WEIGHT = 0.7
# In a short history every word would look common.
_LEAST_PASSAGES = 200
# So many are compared by their whole vectors.
_NEAREST = 300
_LEAST_SPREAD = 0.2

# The share of a message's subject that a passage must cover. The more passages, the more of it
# one covers by chance, so it grows with the logarithm of their number.
_NEEDED, _NEEDED_AT, _NEEDED_GROWTH, _LEAST_NEEDED = 0.3, 500, 0.05, 0.2
# As many rare words as this are the whole of a subject, however long the message.
_WHOLE_SUBJECT = 7
# The same for meaning: how much of the way from small talk to the message a passage must come.
_NEAR_ENOUGH, _NEAR_GROWTH = 0.5, 0.02

_KEPT_LAYOUTS, _KEPT_PASSAGES = 64, 200_000


@dataclass(frozen=True)
class Meaning:
    vector: Vector
    # The encoder that made it.
    encoder: str
    # Its cosine with lines of small talk: on average, and with the nearest. Encoders differ widely
    # in how they spread their cosines, so these are the yardstick.
    unrelated: float
    small_talk: float


async def meaning_of(text: str, embedder: Embedder) -> Meaning | None:
    """None while the encoder is starting, or fails."""
    small_talk = await embedder.small_talk()
    if small_talk.share_made < SHARE_NEEDED:
        return None
    vector = await embedder.encode(text)
    if vector is None or not embedder.holds(small_talk):
        return None
    near = cosines(embedder.vectors.matrix[small_talk.rows[small_talk.rows >= 0]], vector)
    return Meaning(vector, embedder.model, float(near.mean()), float(near.max()))


class Ranker:
    """Only the database's reader calls it, so one thread at a time, and at one moment."""

    def __init__(self) -> None:
        self._layouts: dict[tuple[int, ...], Layout] = {}

    def rank(
        self, db: Connection, actor: Actor, cues: Cues, meaning: Meaning | None
    ) -> list[Hit] | None:
        """Best first. None while there is more of the layout to read: call it again."""
        if not (shelves := store.shelves(db, actor)):
            return []
        if meaning and meaning.encoder != store.encoder(db):
            meaning = None
        layout = self._layout(shelves)
        if not layout.read_on(db, with_vectors=meaning is not None):
            return None
        return _Search(db, layout).hits(cues, meaning) if len(layout) else []

    def _layout(self, shelves: dict[int, int]) -> Layout:
        kept, key = self._layouts, tuple(sorted(shelves))
        layout = kept.pop(key, None)
        if layout is None or layout.shelves != shelves:
            layout = Layout(shelves)
        while len(kept) >= _KEPT_LAYOUTS or sum(map(len, kept.values())) > _KEPT_PASSAGES:
            del kept[next(iter(kept))]
        kept[key] = layout
        return layout


class _Search:
    def __init__(self, db: Connection, layout: Layout) -> None:
        self._db, self._layout = db, layout
        self._count = max(len(layout), _LEAST_PASSAGES)
        self._scores: Scores = np.zeros(len(layout), np.float32)
        self._covered: Scores = np.zeros(len(layout), np.float32)
        self._own = np.zeros(len(layout), np.bool_)
        self._sittings: Scores = np.zeros(len(layout.starts), np.float32)

    def hits(self, cues: Cues, meaning: Meaning | None) -> list[Hit]:
        layout, scores = self._layout, self._scores
        subject = sum(self._add_term(term, is_subject=True) for term in cues.subjects)
        for term in cues.general:
            self._add_term(term, is_subject=False)
        likeness = self._add_meaning(meaning) if meaning else {}
        dated = self._add_dates(cues.spans)
        if not cues.subjects:
            scores += dated[layout.sitting]
        rows = np.flatnonzero(scores > 0)
        scores = (scores[rows] + self._sittings[layout.sitting[rows]]) * layout.telling[rows]
        # Among equals, the latest comes first.
        order = scores + layout.at[rows] * 1e-16
        top = best(order, _HITS)
        top = top[np.argsort(-order[top], kind="stable")]
        rows, ids = rows[top], layout.ids[rows[top]].tolist()

        needed = max(_NEEDED + _NEEDED_GROWTH * math.log(len(layout) / _NEEDED_AT), _LEAST_NEEDED)
        whole = min(subject, _WHOLE_SUBJECT * math.log(self._count))
        in_time = dated[layout.sitting[rows]]
        shares = self._covered[rows] / whole if whole else in_time.astype(np.float32)
        matches = shares * (1 + in_time) / needed
        found = store.passages(self._db, layout.shelves, ids)
        columns = (
            ids,
            scores[top].tolist(),
            self._own[rows].tolist(),
            shares.tolist(),
            matches.tolist(),
        )
        return [
            Hit(found[one], score, own, share if whole else 0, max(match, likeness.get(one, 0)))
            for one, score, own, share, match in zip(*columns, strict=True)
        ]

    def _add_term(self, term: str, is_subject: bool) -> float:
        """Gives how much it tells."""
        layout = self._layout
        ids = np.fromstring(store.having(self._db, layout.shelves, term), np.int64, sep=",")
        rarity = _rarity(max(len(ids), 1), self._count)
        if not len(ids):
            return rarity
        rows, weight = layout.rows_of(ids), 1 if is_subject else _GENERAL_WEIGHT
        near, shares, origins = self._around(rows)
        self._scores[near] += shares * layout.by_length[rows][origins] * (rarity * weight)
        if is_subject:
            self._own[rows] = True
            self._covered[near] += shares * rarity
        counts = np.bincount(layout.sitting[rows], minlength=len(self._sittings))
        among_sittings = _rarity(np.count_nonzero(counts), len(counts))
        self._sittings += counts / (counts + 1) * (among_sittings * weight)
        return rarity

    def _around(self, rows: Numbers) -> tuple[Numbers, Scores, Numbers]:
        """The rows in reach of these, the share that each gets, and which of these it comes from.

        A row may come more than once. Its greatest share is the last, which is the one that counts
        when numpy assigns.
        """
        sitting, steps = self._layout.sitting, np.array(list(_AROUND))
        near = rows + steps[:, None]
        clipped = near.clip(0, len(sitting) - 1)
        step, origins = np.nonzero((near == clipped) & (sitting[clipped] == sitting[rows]))
        return near[step, origins], np.array(list(_AROUND.values()), np.float32)[step], origins

    def _add_meaning(self, meaning: Meaning) -> dict[int, float]:
        """Gives, by id, how the likeness of the nearest passages compares with what is needed."""
        layout = self._layout
        ids, vectors = read_vectors(self._db, layout.nearest(meaning.vector, _NEAREST))
        if not len(ids):
            return {}
        near = cosines(unit(vectors.astype(np.float32)), meaning.vector)
        floor = min(near.min(), near.max() - _LEAST_SPREAD * (1 - meaning.unrelated))
        gains = (near - floor) / max(near.max() - floor, 1e-6)
        self._scores[layout.rows_of(ids)] += gains * (_MEANING_WEIGHT * math.log(self._count))
        needed = _NEAR_ENOUGH + _NEAR_GROWTH * math.log(len(layout) / _NEEDED_AT)
        way = (near - meaning.unrelated) / max(1 - meaning.unrelated, 1e-6)
        likeness = way * (near > meaning.small_talk) / needed
        return dict(zip(ids.tolist(), likeness.tolist(), strict=True))

    def _add_dates(self, spans: list[tuple[float, float]]) -> NDArray[np.bool_]:
        """Gives which sittings fall within them."""
        layout = self._layout
        ends = np.append(layout.starts[1:], len(layout))
        first, last = layout.at[layout.starts], layout.at[ends - 1]
        dated = np.zeros(len(first), np.bool_)
        for start, end in spans:
            dated |= (last >= start) & (first < end)
        rarity = _rarity(int((ends - layout.starts)[dated].sum()), self._count)
        self._sittings += dated * np.float32(_DATE_WEIGHT * rarity)
        return dated


def _rarity(having: int | np.integer, among: int) -> float:
    return math.log(1 + (among - int(having) + 0.5) / (int(having) + 0.5))
