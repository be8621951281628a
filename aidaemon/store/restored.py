"""What a restored database says of itself: when it was put back, and what was unfinished in it."""

from sqlite3 import Connection

from aidaemon.core.turns import Turn
from aidaemon.store import notes, turns

_AT, _UNSETTLED = "restored/at", "restored/unsettled"


def mark(db: Connection, now: float) -> None:
    notes.put(db, _AT, str(now))
    notes.put(db, _UNSETTLED, "yes")


def at(db: Connection) -> float:
    """0 if it never was."""
    return float(notes.get(db, _AT) or 0)


def is_unsettled(db: Connection) -> bool:
    return bool(notes.get(db, _UNSETTLED))


def take_unfinished(db: Connection) -> list[Turn]:
    """Cancels their approvals and withdraws the questions. The caller ends the turns."""
    notes.put(db, _UNSETTLED, "")
    unfinished = "SELECT id FROM turns WHERE status IN ('open', 'waiting') ORDER BY seq"
    db.execute(f"DELETE FROM outbox WHERE turn_id IN ({unfinished})")
    db.execute("UPDATE approvals SET status = 'cancelled' WHERE status = 'pending'")
    return [turn for (key,) in db.execute(unfinished).fetchall() if (turn := turns.get(db, key))]


def first_telling(db: Connection, account: str) -> bool:
    """True once for each account and restore."""
    key = f"restored/told/{account}"
    told = notes.get(db, key)
    notes.put(db, key, str(at(db)))
    return told != str(at(db))
