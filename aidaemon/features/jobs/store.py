"""The table of background jobs."""

from dataclasses import asdict, fields
from sqlite3 import Connection

from aidaemon.features.jobs.job import LOG_CHARS, BackgroundJob, Status

# Of each person's jobs that have ended.
KEPT = 50

_BUT_THE_LOG = ", ".join(field.name for field in fields(BackgroundJob) if field.name != "log")


def add(db: Connection, job: BackgroundJob) -> int:
    db.execute(
        "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs WHERE person = ? AND status != 'running'"
        " ORDER BY ended_at DESC LIMIT -1 OFFSET ?)",
        (job.person, KEPT),
    )
    row = asdict(job) | {"id": None}
    values = ", ".join(f":{name}" for name in row)
    return db.execute(f"INSERT INTO jobs ({', '.join(row)}) VALUES ({values})", row).lastrowid or 0


def get(db: Connection, job_id: int) -> BackgroundJob | None:
    row = db.execute("SELECT * FROM jobs WHERE id = ?", (job_id,)).fetchone()
    return BackgroundJob(**row) if row else None


def everyones(db: Connection) -> list[BackgroundJob]:
    """Those that run come first, and then the newest."""
    rows = db.execute(f"SELECT {_BUT_THE_LOG} FROM jobs ORDER BY status != 'running', id DESC")
    return [BackgroundJob(**row) for row in rows]


def running(db: Connection) -> list[BackgroundJob]:
    rows = db.execute(f"SELECT {_BUT_THE_LOG} FROM jobs WHERE status = 'running' ORDER BY id")
    return [BackgroundJob(**row) for row in rows]


def conversations(db: Connection) -> frozenset[int]:
    return frozenset(row[0] for row in db.execute("SELECT conversation_id FROM jobs"))


def length_of(db: Connection, chain: str) -> int:
    return int(db.execute("SELECT count(*) FROM jobs WHERE chain = ?", (chain,)).fetchone()[0])


def append(db: Connection, job_id: int, text: str, printed: int, mark: str) -> None:
    """Only adds, so that what was erased from the log meanwhile does not come back."""
    db.execute(
        "UPDATE jobs SET log = substr(log || ?, ?), printed = ?, mark = ? WHERE id = ?",
        (text, -LOG_CHARS, printed, mark, job_id),
    )


def end(
    db: Connection,
    job_id: int,
    now: float,
    status: Status,
    exit_code: int | None = None,
    cause: str = "",
) -> BackgroundJob | None:
    """None if it had ended already."""
    changed = db.execute(
        "UPDATE jobs SET status = ?, exit_code = ?, cause = ?, ended_at = ?"
        " WHERE id = ? AND status = 'running'",
        (status, exit_code, cause, now, job_id),
    )
    return get(db, job_id) if changed.rowcount else None


def prune(db: Connection, before: float) -> None:
    db.execute("DELETE FROM jobs WHERE ended_at < ?", (before,))
