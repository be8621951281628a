"""The console's sign-in links and sessions, by the digests of their secrets."""

from dataclasses import dataclass
from sqlite3 import Connection

_SESSIONS = "SELECT id, browser, created_at, expires_at FROM sign_ins WHERE browser IS NOT NULL"


@dataclass(frozen=True)
class Session:
    id: int
    browser: str
    created_at: float
    expires_at: float


def add_link(db: Connection, digest: str, now: float, secs: float) -> None:
    db.execute("DELETE FROM sign_ins WHERE expires_at <= ?", (now,))
    db.execute(
        "INSERT INTO sign_ins (digest, created_at, expires_at) VALUES (?, ?, ?)",
        (digest, now, now + secs),
    )


def redeem(db: Connection, link: str, cookie: str, browser: str, now: float, secs: float) -> bool:
    """The link becomes the session, so it can't be used twice."""
    cursor = db.execute(
        "UPDATE sign_ins SET digest = ?, browser = ?, created_at = ?, expires_at = ?"
        " WHERE digest = ? AND browser IS NULL AND expires_at > ?",
        (cookie, browser, now, now + secs, link, now),
    )
    return cursor.rowcount == 1


def find(db: Connection, digest: str, now: float) -> Session | None:
    row = db.execute(f"{_SESSIONS} AND digest = ? AND expires_at > ?", (digest, now)).fetchone()
    return Session(*row) if row else None


def sessions(db: Connection, now: float) -> list[Session]:
    rows = db.execute(f"{_SESSIONS} AND expires_at > ? ORDER BY id DESC", (now,))
    return [Session(*row) for row in rows]


def remove(db: Connection, session_id: int | None) -> None:
    """Without an id: every session and every link."""
    db.execute("DELETE FROM sign_ins WHERE id = coalesce(?, id)", (session_id,))
