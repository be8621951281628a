"""Reads the index. A search starts from `shelves`, so none can touch another person's passages.

Results come as one row: after each, the reader would wait for a busy event loop to let it go on.
"""

import json
import math
from collections.abc import Collection, Sequence
from sqlite3 import Connection

from aidaemon.core.people import Actor
from aidaemon.features.history.recall.passages import Passage
from aidaemon.store import notes

_ENCODER = "recall-encoder"
_AMONG = "IN (SELECT value FROM json_each(?))"
_LAST_VECTOR = "(SELECT coalesce(max(passage), 0) FROM passage_vectors)"


def shelves(db: Connection, actor: Actor) -> dict[int, int]:
    """Those that they may search, with each one's count of removals.

    A project's turns are found only in that project, or by an owner in private.
    """
    rows = db.execute(
        "SELECT id, removals FROM shelves WHERE scope = ? AND (? OR project IN ('', ?))",
        (actor.scope, actor.is_owner_in_private, actor.project),
    )
    return dict(map(tuple, rows))


def waiting(db: Connection, most: int, before: float = math.inf) -> int:
    """How many sources have yet to be indexed, leaving out turns that ended later than that."""
    (count,) = db.execute(
        "SELECT count(*) FROM (SELECT 1 FROM unindexed LEFT JOIN turns ON seq = source"
        " WHERE coalesce(finished_at, 0) <= ? LIMIT ?)",
        (before, most),
    ).fetchone()
    return int(count)


def any_passage(db: Connection) -> bool:
    return db.execute("SELECT 1 FROM passages LIMIT 1").fetchone() is not None


def outlines(db: Connection, shelves: Collection[int], after: int, limit: int) -> str:
    """The id, place, time and size of each passage and whether it asks, between commas."""
    (numbers,) = db.execute(
        "SELECT group_concat(printf('%d,%d,%d,%d,%d', id, place, at, size, asks)) FROM"
        f" (SELECT * FROM passages WHERE shelf IN ({_listed(shelves)}) AND id > ?"
        " ORDER BY id LIMIT ?)",
        (after, limit),
    ).fetchone()
    return numbers or ""


def any_of(shelves: Collection[int], terms: Sequence[str]) -> str:
    """A query for `having`."""
    return " OR ".join(f'"{shelf}_{term}"' for shelf in shelves for term in terms)


def having(db: Connection, queries: Sequence[str], most: int) -> list[str]:
    """For each query, the highest ids of the passages that it finds, between commas."""
    ids = (
        "(SELECT group_concat(rowid) FROM (SELECT rowid FROM passage_search"
        f" WHERE passage_search MATCH ? ORDER BY rowid DESC LIMIT {most:d}))"
    )
    found = db.execute(f"SELECT {', '.join([ids] * len(queries))}", queries) if queries else []
    return [one or "" for row in found for one in row]


def passages(db: Connection, shelves: Collection[int], ids: Sequence[int]) -> dict[int, Passage]:
    (rows,) = db.execute(
        f"SELECT json_group_array(json_array({', '.join(Passage._fields)})) FROM passages"
        f" WHERE id {_AMONG} AND +shelf IN ({_listed(shelves)})",
        (json.dumps(ids),),
    ).fetchone()
    return {row[0]: Passage(*row) for row in json.loads(rows)}


def vectors(db: Connection, ids: Sequence[int]) -> tuple[list[int], bytes]:
    """The ids of those that have one, and their vectors end to end."""
    found, digits = db.execute(
        "SELECT json_group_array(passage), group_concat(hex(vector), '') FROM passage_vectors"
        f" WHERE passage {_AMONG} AND vector != x''",
        (json.dumps(ids),),
    ).fetchone()
    return json.loads(found), bytes.fromhex(digits or "")


def last_vector(db: Connection) -> int:
    """Vectors are made in the order of their passages, so all up to this one are done."""
    return int(db.execute(f"SELECT {_LAST_VECTOR}").fetchone()[0])


def without_vectors(db: Connection, limit: int) -> dict[int, str]:
    query = f"SELECT id, text FROM passages WHERE id > {_LAST_VECTOR} ORDER BY id LIMIT ?"
    return dict(map(tuple, db.execute(query, (limit,))))


def count_without_vectors(db: Connection) -> int:
    return int(db.execute(f"SELECT count(*) FROM passages WHERE id > {_LAST_VECTOR}").fetchone()[0])


def encoder(db: Connection) -> str | None:
    """The one that made the vectors."""
    return notes.get(db, _ENCODER)


def use_encoder(db: Connection, name: str) -> None:
    if encoder(db) != name:
        db.execute("DELETE FROM passage_vectors")
        db.execute("UPDATE shelves SET removals = removals + 1")
        notes.put(db, _ENCODER, name)


def add_vectors(db: Connection, name: str, made: Sequence[tuple[int, bytes]]) -> None:
    """A passage that was erased meanwhile gets none: its id is never used again."""
    if encoder(db) == name:
        db.executemany(
            "INSERT OR IGNORE INTO passage_vectors SELECT id, ?2 FROM passages WHERE id = ?1", made
        )


def _listed(shelves: Collection[int]) -> str:
    return ", ".join(f"{shelf:d}" for shelf in shelves)
