"""Which skills each turn had, and how those turns went."""

from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.trace import SkillChoice, stored_key


def add(db: Connection, turn_seq: int, skills: list[SkillChoice], now: float) -> None:
    db.executemany(
        "INSERT INTO activations VALUES (?, ?, ?, ?, ?)",
        [(turn_seq, stored_key(s.id, s.project), s.revision, s.cause, now) for s in skills],
    )


def use_counts(db: Connection, since: float, until: float) -> dict[str, int]:
    rows = db.execute(
        "SELECT skill_id, count(*) FROM activations WHERE at >= ? AND at < ? GROUP BY skill_id",
        (since, until),
    )
    return dict(map(tuple, rows))


def last_uses(db: Connection, since: float) -> dict[str, float]:
    rows = db.execute(
        "SELECT skill_id, max(at) FROM activations WHERE at >= ? GROUP BY skill_id", (since,)
    )
    return dict(map(tuple, rows))


@dataclass(frozen=True)
class Uses:
    revision: int
    count: int
    # Answered and not marked bad; or marked bad, stopped or cut off at a limit.
    good: int
    bad: int
    last: float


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
