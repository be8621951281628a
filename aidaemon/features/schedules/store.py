"""Schedules. This table is the truth: timers only prompt a look at it."""

from dataclasses import asdict, dataclass
from sqlite3 import Connection
from typing import Literal

CatchUp = Literal["once", "skip"]

# Small corrections of the clock are no reason to plan again.
SET_BACK_SECS = 60


@dataclass(frozen=True)
class Schedule:
    """One row. The migration explains the columns."""

    name: str
    scope: str
    conversation_id: int
    person: str
    account: str
    text: str
    verbatim: bool
    timing: str
    timezone: str
    set_at: float
    catch_up: CatchUp
    next_at: float = 0
    planned_at: float = 0
    reached_at: float = 0
    paused: bool = False
    turn_id: str | None = None
    failures: int = 0
    note: str = ""
    # 0 until it is stored.
    id: int = 0

    @property
    def is_spent(self) -> bool:
        """A one-off that has fired, and is kept until its run has answered."""
        return self.next_at <= self.planned_at

    @property
    def group(self) -> str | None:
        kind, _, name = self.scope.partition(":")
        return name if kind == "group" else None


def put(db: Connection, schedule: Schedule) -> int:
    row = asdict(schedule) | {"id": schedule.id or None}
    columns, values = ", ".join(row), ", ".join(f":{column}" for column in row)
    cursor = db.execute(f"INSERT OR REPLACE INTO schedules ({columns}) VALUES ({values})", row)
    return cursor.lastrowid or 0


def remove(db: Connection, schedule_id: int) -> None:
    db.execute("DELETE FROM schedules WHERE id = ?", (schedule_id,))


def get(db: Connection, schedule_id: int) -> Schedule | None:
    return next(iter(_select(db, "id = ?", schedule_id)), None)


def in_scope(db: Connection, scope: str) -> list[Schedule]:
    return _select(db, "scope = ?", scope)


def everyones(db: Connection) -> list[Schedule]:
    return _select(db, "TRUE")


def needing_attention(db: Connection, now: float) -> list[int]:
    """Those whose run has ended, that are due, or that were planned by a clock since set back."""
    rows = db.execute(
        "SELECT s.id FROM schedules s WHERE CASE WHEN turn_id IS NULL"
        " THEN NOT paused AND (next_at <= ? OR planned_at > ?)"
        " ELSE NOT EXISTS (SELECT 1 FROM turns t"
        "  WHERE t.id = s.turn_id AND t.status IN ('open', 'waiting')) END"
        " ORDER BY next_at, s.id",
        (now, now + SET_BACK_SECS),
    )
    return [row[0] for row in rows]


def _select(db: Connection, where: str, *parameters: object) -> list[Schedule]:
    rows = db.execute(f"SELECT * FROM schedules WHERE {where} ORDER BY id", parameters)
    return [Schedule(**row) for row in rows]
