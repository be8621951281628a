"""When skills were used, and how those turns went."""

from sqlite3 import Connection
from typing import NamedTuple


class Uses(NamedTuple):
    revision: int
    turns: int
    # Answered and not marked bad; or marked bad, stopped or cut off at a limit.
    good: int
    bad: int
    last: float


def last_uses(db: Connection, since: float) -> dict[str, float]:
    rows = db.execute(
        "SELECT skill_id, max(at) FROM activations WHERE at >= ? GROUP BY skill_id", (since,)
    )
    return dict(map(tuple, rows))


def outcomes(db: Connection) -> dict[str, list[Uses]]:
    rows = db.execute(
        """
        SELECT skill_id, revision, count(*),
            total(ending = 'answered' AND rating IS NOT -1),
            total(ending IN ('stopped', 'limit') OR rating = -1),
            max(at)
        FROM activations LEFT JOIN
            (SELECT seq, rating, json_extract(trace, '$.ending') AS ending FROM turns)
            ON seq = turn_seq
        GROUP BY skill_id, revision
        """
    )
    found: dict[str, list[Uses]] = {}
    for skill_id, revision, count, good, bad, last in rows:
        found.setdefault(skill_id, []).append(Uses(revision, count, int(good), int(bad), last))
    return found
