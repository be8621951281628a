"""When skills were used, and how those turns went."""

from dataclasses import dataclass
from sqlite3 import Connection


@dataclass(frozen=True)
class Stats:
    name: str
    # Of the stored revision; None for a skill that was never used.
    revision: int | None = None
    uses: int = 0
    # Answered and not marked bad; or marked bad, stopped or cut off at a limit.
    good: int = 0
    bad: int = 0
    last_used: float | None = None
    # It has been there for a month, and no turn has had it in that time.
    unused: bool = False


def last_uses(db: Connection, since: float) -> dict[str, float]:
    rows = db.execute(
        "SELECT skill_id, max(at) FROM activations WHERE at >= ? GROUP BY skill_id", (since,)
    )
    return dict(map(tuple, rows))


def outcomes(db: Connection) -> dict[str, list[Stats]]:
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
    found: dict[str, list[Stats]] = {}
    for key, revision, count, good, bad, last in rows:
        found.setdefault(key, []).append(Stats(key, revision, count, int(good), int(bad), last))
    return found
