"""However the passages came in, each has the same neighbours."""

import sqlite3
from contextlib import closing
from itertools import groupby

from hypothesis import given, settings
from hypothesis import strategies as st

from aidaemon.features.history.recall.layout import STEPS, Layout

# A conversation, how far on in it, and the hour, of each passage in a batch.
_BATCH = st.lists(st.tuples(st.integers(1, 3), st.integers(-1, 3), st.integers(0, 2)), max_size=4)


def sittings_of(passages):
    found = []
    for _, thread in groupby(sorted(passages), lambda one: one[0] >> 32):
        last = None
        for _, row, at in thread:
            if last is None or abs(at - last) > 3600:
                found.append([])
            found[-1].append(row)
            last = at
    return found


@settings(deadline=None, max_examples=150)
@given(st.lists(_BATCH, min_size=1, max_size=12))
def test_passages_are_linked_within_their_sittings(batches):
    layout, passages, source = Layout({1: 0}), [], 100
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE passages (id INTEGER PRIMARY KEY, shelf, place, at, size, asks)")
        for batch in batches:
            for thread, further, hour in batch:
                source += further
                place, at = (thread << 32) + source, hour * 3600
                db.execute("INSERT INTO passages VALUES (NULL, 1, ?, ?, 10, 0)", (place, at))
                passages.append((place, len(passages), at))
            assert layout.read_on(db, with_vectors=False)

    sittings = sittings_of(passages)
    assert layout.sitting_count == len(sittings)
    for rows in sittings:
        assert len(set(layout.sitting[rows])) == 1
        by_position = dict(enumerate(rows))
        for position, row in by_position.items():
            near = [by_position.get(position + step, -1) for step in STEPS]
            assert layout.around[:, row].tolist() == near
    ending_late = [rows for rows in sittings if passages[rows[-1]][2] >= 7200]
    dated, count = layout.within([(7200, 7201)])
    assert (dated.sum(), count) == (len(ending_late), sum(map(len, ending_late)))
