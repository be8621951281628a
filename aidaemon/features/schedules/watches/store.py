"""What each watch last saw."""

from dataclasses import astuple, dataclass
from sqlite3 import Connection

from aidaemon.features.schedules.watches.reading import Kind


@dataclass(frozen=True)
class Baseline:
    """One row. The migration explains the columns."""

    kind: Kind
    seen: str
    digest: str
    body_digest: str = ""
    etag: str = ""
    modified: str = ""
    untold: str = ""


def get(db: Connection, schedule_id: int) -> Baseline | None:
    row = db.execute("SELECT * FROM baselines WHERE schedule_id = ?", (schedule_id,)).fetchone()
    return Baseline(*row[1:]) if row else None


def put(db: Connection, schedule_id: int, baseline: Baseline) -> None:
    db.execute(
        "INSERT OR REPLACE INTO baselines VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (schedule_id, *astuple(baseline)),
    )


def mark_told(db: Connection, schedule_id: int) -> None:
    db.execute("UPDATE baselines SET untold = '' WHERE schedule_id = ?", (schedule_id,))


def remove(db: Connection, schedule_id: int) -> None:
    db.execute("DELETE FROM baselines WHERE schedule_id = ?", (schedule_id,))
