"""What a conversation remembers between turns."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from sqlite3 import Connection

from aidaemon.core.turns import Address
from aidaemon.store.removed_skills import NOT_REMOVED

# Its parameters are the fields of an address.
AT = "c.channel = :channel AND c.chat = :chat AND c.thread = :thread"
# Its parameters are those fields in their order.
ID_AT = "(SELECT id FROM conversations WHERE (channel, chat, thread) = (?, ?, ?))"


@dataclass(frozen=True)
class Conversation:
    id: int
    address: Address
    model: str | None
    history_after: int
    summary: str
    active_skills: tuple[str, ...]
    next_skills: tuple[str, ...]
    updated_at: float
    pinned: tuple[str, ...]
    blocked: tuple[str, ...]
    project: str
    agent: str
    # The project whose text the history holds.
    held_project: str
    summary_mark: str
    # The summary without what strangers' text added. The next one builds on this.
    own_summary: str


def ensure(db: Connection, address: Address, now: float) -> int:
    if row := db.execute(f"SELECT id FROM conversations c WHERE {AT}", vars(address)).fetchone():
        return int(row[0])
    cursor = db.execute(
        "INSERT INTO conversations (channel, chat, thread, updated_at) VALUES (?, ?, ?, ?)",
        (*astuple(address), now),
    )
    return cursor.lastrowid or 0


def has_turns(db: Connection, address: Address) -> bool:
    query = f"SELECT 1 FROM conversations c JOIN turns ON conversation_id = c.id WHERE {AT} LIMIT 1"
    return db.execute(query, vars(address)).fetchone() is not None


def events_among(db: Connection, address: Address, event_ids: Sequence[str]) -> set[str]:
    query = (
        f"SELECT event_id FROM conversations c JOIN turns ON conversation_id = c.id WHERE {AT}"
        " AND event_id IN (SELECT value FROM json_each(:events))"
    )
    return {row[0] for row in db.execute(query, {"events": json.dumps(event_ids), **vars(address)})}


def latest_of(db: Connection, scopes: Sequence[str]) -> list[Address]:
    """Where the last messages of these people or groups were written, latest first."""
    query = (
        "SELECT seq, channel, chat, thread FROM turns JOIN conversations c"
        " ON c.id = conversation_id WHERE scope = ? AND kind = 'chat' AND NOT unattended"
        " ORDER BY seq DESC LIMIT 200"
    )
    rows = sorted((tuple(row) for s in scopes for row in db.execute(query, (s,))), reverse=True)
    return list(dict.fromkeys(Address(*row[1:]) for row in rows))


def get(db: Connection, conversation_id: int) -> Conversation:
    row = db.execute("SELECT * FROM conversations WHERE id = ?", (conversation_id,)).fetchone()
    states = db.execute(
        "SELECT skill_id, state FROM conversation_skills"
        f" WHERE conversation_id = ? AND {NOT_REMOVED}",
        (conversation_id,),
    ).fetchall()
    return Conversation(
        id=row["id"],
        address=Address(row["channel"], row["chat"], row["thread"]),
        model=row["model"],
        history_after=row["history_after"],
        summary=row["summary"],
        active_skills=tuple(json.loads(row["active_skills"])),
        next_skills=tuple(json.loads(row["next_skills"])),
        updated_at=row["updated_at"],
        pinned=tuple(skill_id for skill_id, state in states if state == "pinned"),
        blocked=tuple(skill_id for skill_id, state in states if state == "blocked"),
        project=row["project"],
        agent=row["agent"],
        held_project=row["held_project"],
        summary_mark=row["summary_mark"],
        own_summary=row["own_summary"],
    )


def start_afresh(db: Connection, conversation_id: int, turn_seq: int) -> None:
    db.execute(
        "UPDATE conversations SET history_after = ?, summary = '', active_skills = '[]',"
        " next_skills = '[]', summary_mark = '', own_summary = '' WHERE id = ?",
        (turn_seq, conversation_id),
    )


def choose(
    db: Connection, address: Address, project: str | None, agent: str | None, now: float
) -> None:
    db.execute(
        "UPDATE conversations SET project = coalesce(?, project), agent = coalesce(?, agent)"
        " WHERE id = ?",
        (project, agent, ensure(db, address, now)),
    )


def hold_project(db: Connection, before: Conversation, project: str, turn_seq: int) -> None:
    """From this turn on, the history holds that project's text and no other's."""
    # A turn that resumes after the history moved on adds nothing to it.
    if turn_seq > before.history_after:
        if before.held_project:
            start_afresh(db, before.id, turn_seq - 1)
        db.execute("UPDATE conversations SET held_project = ? WHERE id = ?", (project, before.id))


def set_summary(
    db: Connection, before: Conversation, summary: str, mark: str, own: str, through_seq: int
) -> None:
    """Does nothing if the conversation was restarted while the summary was being written."""
    db.execute(
        "UPDATE conversations SET history_after = ?, summary = ?, summary_mark = ?, own_summary = ?"
        " WHERE id = ? AND history_after = ?",
        (through_seq, summary, mark, own, before.id, before.history_after),
    )


def set_active_skills(db: Connection, conversation_id: int, ids: Sequence[str], now: float) -> None:
    db.execute(
        "UPDATE conversations SET active_skills = ?, next_skills = '[]', updated_at = ?"
        " WHERE id = ?",
        (json.dumps(ids), now, conversation_id),
    )


def choose_next_skill(db: Connection, conversation_id: int, skill_id: str) -> None:
    db.execute(
        "UPDATE conversations SET next_skills = json_insert(next_skills, '$[#]', ?) WHERE id = ?",
        (skill_id, conversation_id),
    )


def set_model(db: Connection, conversation_id: int, model: str | None) -> None:
    db.execute("UPDATE conversations SET model = ? WHERE id = ?", (model, conversation_id))


def set_fingerprint(db: Connection, conversation_id: int, fingerprint: str | None) -> None:
    db.execute(
        "UPDATE conversations SET fingerprint = ? WHERE id = ?", (fingerprint, conversation_id)
    )


def take_by_fingerprint(db: Connection, fingerprint: str) -> Address | None:
    """Each is taken once, so that two chats with equal histories don't become one."""
    rows = db.execute(
        "UPDATE conversations SET fingerprint = NULL"
        " WHERE id = (SELECT max(id) FROM conversations WHERE fingerprint = ?)"
        " RETURNING channel, chat, thread",
        (fingerprint,),
    ).fetchall()
    return Address(*rows[0]) if rows else None
