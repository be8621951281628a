"""Which skills each turn had."""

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
