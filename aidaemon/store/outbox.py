"""Messages and chunks that are still to be sent. A row goes once it has arrived."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from sqlite3 import Connection

from aidaemon.core import codec
from aidaemon.core.channels import Chunk, Outgoing
from aidaemon.core.text import well_formed
from aidaemon.core.turns import Address
from aidaemon.store.conversations import ID_AT

_POSITION = "coalesce(position, printf('%018d', outbox.id))"
_AT = f"conversation_id = {ID_AT}"


@dataclass(frozen=True)
class Queued:
    id: int
    content: Chunk | Outgoing
    attempts: int
    not_before: float
    created_at: float
    turn_id: str | None

    def wait_at(self, now: float) -> float:
        """Seconds left. 0 if the clock was set back, or the wait would be as long as the jump."""
        return 0 if now < self.created_at else self.not_before - now


def add(db: Connection, conversation_id: int, outgoing: Outgoing, now: float) -> None:
    db.execute(
        "INSERT INTO outbox (conversation_id, raw, chunk, created_at, turn_id)"
        " VALUES (?, ?, ?, ?, ?)",
        (conversation_id, *_dump(outgoing), now, outgoing.turn_id),
    )


def expand(db: Connection, queued_id: int, parts: Sequence[Chunk | Outgoing]) -> None:
    """Put a message's parts in its place."""
    db.executemany(
        "INSERT INTO outbox (raw, chunk, position, conversation_id, created_at, turn_id)"
        f" SELECT ?, ?, {_POSITION} || ?, conversation_id, created_at, turn_id"
        " FROM outbox WHERE id = ?",
        ((*_dump(part), f".{number:06}", queued_id) for number, part in enumerate(parts)),
    )
    db.execute("DELETE FROM outbox WHERE id = ?", (queued_id,))


def _dump(content: Chunk | Outgoing) -> tuple[bool, str]:
    if isinstance(content, Outgoing):
        return True, codec.dump(Outgoing, replace(content, text=well_formed(content.text)))
    return False, json.dumps(content)


def first(db: Connection, address: Address) -> Queued | None:
    row = db.execute(
        "SELECT id, raw, chunk, attempts, not_before, created_at, turn_id FROM outbox WHERE id ="
        f" (SELECT id FROM outbox WHERE {_AT} AND NOT failed ORDER BY {_POSITION} LIMIT 1)",
        astuple(address),
    ).fetchone()
    if row is None:
        return None
    return Queued(row[0], codec.load(Outgoing, row[2]) if row[1] else json.loads(row[2]), *row[3:])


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


def give_up(db: Connection, queued_id: int, error: str) -> None:
    """It is kept, for the owner to see."""
    db.execute("UPDATE outbox SET failed = 1, held = 0, error = ? WHERE id = ?", (error, queued_id))


def hold(db: Connection, queued: Queued, address: Address, error: str) -> None:
    """Give up on it and on the rest of its turn, until `release`."""
    db.execute(
        "UPDATE outbox SET failed = 1, held = 1, error = ?"
        f" WHERE {_AT} AND NOT failed AND (id = ? OR turn_id = ?)",
        (error, *astuple(address), queued.id, queued.turn_id),
    )


def has_held(db: Connection, address: Address) -> bool:
    query = f"SELECT 1 FROM outbox WHERE {_AT} AND held"
    return db.execute(query, astuple(address)).fetchone() is not None


def release(db: Connection, address: Address) -> None:
    db.execute(f"UPDATE outbox SET failed = 0, held = 0 WHERE {_AT} AND held", astuple(address))


def forward(db: Connection, turn_id: str, address: Address, conversation_id: int) -> None:
    """Move what is held of a turn to the end of another queue, on the same channel."""
    held, values = f"{_AT} AND held AND turn_id = ?", (*astuple(address), turn_id)
    db.execute(
        "INSERT INTO outbox (conversation_id, raw, chunk, created_at, turn_id) SELECT"
        f" ?, raw, chunk, created_at, turn_id FROM outbox WHERE {held} ORDER BY {_POSITION}",
        (conversation_id, *values),
    )
    db.execute(f"DELETE FROM outbox WHERE {held}", values)


def count_waiting(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM outbox WHERE NOT failed").fetchone()[0])


def failures(db: Connection, since: float) -> tuple[int, str]:
    """How many chunks were given up on, and the channel and cause of the latest."""
    count, _, cause = db.execute(
        "SELECT count(*), max(o.id), channel || ': ' || error FROM outbox o"
        " JOIN conversations c ON c.id = o.conversation_id WHERE failed AND created_at >= ?",
        (since,),
    ).fetchone()
    return count, cause or ""


def has_failed(db: Connection, turn_id: str, address: Address) -> bool:
    query = f"SELECT 1 FROM outbox WHERE {_AT} AND failed AND turn_id = ?"
    return db.execute(query, (*astuple(address), turn_id)).fetchone() is not None
