"""What owners have allowed for good."""

from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.people import Grant


@dataclass(frozen=True)
class StoredGrant:
    id: int
    label: str
    person: str
    created_at: float


def add(db: Connection, grant: Grant, person: str, now: float) -> None:
    if grant.replaces:
        remove_all(db, grant.replaces)
    db.execute(
        "INSERT OR IGNORE INTO grants (key, label, person, created_at) VALUES (?, ?, ?, ?)",
        (grant.key, grant.label, person, now),
    )


def rekey(db: Connection, old: str, new: str) -> None:
    db.execute("UPDATE OR REPLACE grants SET key = ? WHERE key = ?", (new, old))


def keys(db: Connection) -> frozenset[str]:
    return frozenset(row[0] for row in db.execute("SELECT key FROM grants"))


def starting(db: Connection, key_start: str) -> dict[str, str]:
    """Their labels, by key."""
    query = (
        "SELECT key, label FROM grants WHERE key BETWEEN ?1 AND ?1 || char(0x10FFFF) ORDER BY id"
    )
    return dict(map(tuple, db.execute(query, (key_start,))))


def listed(db: Connection) -> list[StoredGrant]:
    rows = db.execute("SELECT id, label, person, created_at FROM grants ORDER BY id")
    return [StoredGrant(*row) for row in rows]


def remove_all(db: Connection, key_start: str) -> None:
    db.execute("DELETE FROM grants WHERE instr(key, ?) = 1", (key_start,))


def remove(db: Connection, grant_id: int) -> str | None:
    """Returns its label."""
    rows = db.execute("DELETE FROM grants WHERE id = ? RETURNING label", (grant_id,)).fetchall()
    return rows[0][0] if rows else None
