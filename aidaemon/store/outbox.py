"""Chunks that are still to be sent. A row goes once its chunk has arrived."""

import json
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.channels import Chunk
from aidaemon.core.turns import Address


@dataclass(frozen=True)
class Queued:
    id: int
    chunk: Chunk
    attempts: int
    not_before: float
    created_at: float

    def wait_at(self, now: float) -> float:
        """Seconds left. 0 if the clock was set back, or the wait would be as long as the jump."""
        return 0 if now < self.created_at else self.not_before - now


def add(
    db: Connection,
    conversation_id: int,
    chunks: list[Chunk],
    now: float,
    turn_id: str | None = None,
) -> None:
    db.executemany(
        "INSERT INTO outbox (conversation_id, chunk, created_at, turn_id) VALUES (?, ?, ?, ?)",
        [(conversation_id, json.dumps(chunk), now, turn_id) for chunk in chunks],
    )


def first(db: Connection, address: Address) -> Queued | None:
    row = db.execute(
        "SELECT o.id, chunk, attempts, not_before, created_at FROM outbox o"
        " JOIN conversations c ON c.id = o.conversation_id"
        " WHERE channel = ? AND chat = ? AND thread = ? AND NOT failed ORDER BY o.id LIMIT 1",
        (address.channel, address.chat, address.thread),
    ).fetchone()
    return Queued(row[0], json.loads(row[1]), *row[2:]) if row else None


def addresses(db: Connection) -> list[Address]:
    rows = db.execute(
        "SELECT channel, chat, thread FROM conversations"
        " WHERE id IN (SELECT conversation_id FROM outbox WHERE NOT failed)"
    )
    return [Address(*row) for row in rows]


def turn_behind(db: Connection, channel: str, message: str) -> str | None:
    query = "SELECT turn_id FROM sent_replies WHERE channel = ? AND message = ?"
    row = db.execute(query, (channel, message)).fetchone()
    return row[0] if row else None


def remove(db: Connection, queued_id: int, channel: str, sent_as: str | None) -> None:
    if sent_as:
        db.execute(
            "INSERT OR REPLACE INTO sent_replies SELECT ?, ?, turn_id FROM outbox"
            " WHERE id = ? AND turn_id IS NOT NULL",
            (channel, sent_as, queued_id),
        )
    db.execute("DELETE FROM outbox WHERE id = ?", (queued_id,))


def postpone(db: Connection, queued_id: int, error: str, now: float, secs: float) -> None:
    db.execute(
        "UPDATE outbox SET attempts = attempts + 1, error = ?, not_before = ?,"
        " created_at = min(created_at, ?) WHERE id = ?",
        (error, now + secs, now, queued_id),
    )


def give_up(db: Connection, queued_id: int, error: str) -> str | None:
    """It is kept, for the owner to see. Returns the id of its turn."""
    rows = db.execute(
        "UPDATE outbox SET failed = 1, error = ? WHERE id = ? RETURNING turn_id", (error, queued_id)
    ).fetchall()
    return rows[0][0] if rows else None


def counts(db: Connection) -> tuple[int, int]:
    """Chunks that wait, and chunks that could not be delivered."""
    total, failed = db.execute("SELECT count(*), total(failed) FROM outbox").fetchone()
    return total - int(failed), int(failed)


def failures(db: Connection, since: float) -> tuple[int, str]:
    """How many chunks were given up on, and the channel and cause of the latest."""
    count, _, cause = db.execute(
        "SELECT count(*), max(o.id), channel || ': ' || error FROM outbox o"
        " JOIN conversations c ON c.id = o.conversation_id WHERE failed AND created_at >= ?",
        (since,),
    ).fetchone()
    return count, cause or ""


def has_failed(db: Connection, turn_id: str, address: Address) -> bool:
    row = db.execute(
        "SELECT 1 FROM outbox o JOIN conversations c ON c.id = o.conversation_id"
        " WHERE failed AND turn_id = ? AND channel = ? AND chat = ? AND thread = ?",
        (turn_id, address.channel, address.chat, address.thread),
    ).fetchone()
    return row is not None
