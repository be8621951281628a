"""Questions put to an owner. They are rows, so they outlive the process."""

from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from aidaemon.core.events import ApprovalNeeded
from aidaemon.core.people import Grant
from aidaemon.store import codec

Answer = Literal["approved", "denied", "cancelled", "expired"]

_CLOCK_SLACK_SECS = 60


@dataclass(frozen=True)
class StoredApproval:
    id: str
    turn_id: str
    status: Answer | Literal["pending"]


_SELECT = "SELECT a.id, t.id, a.status FROM approvals a CROSS JOIN turns t ON t.seq = a.turn_seq"


def add(
    db: Connection, turn_seq: int, approval_id: str, needed: ApprovalNeeded, now: float, secs: float
) -> None:
    call, question = needed.call, needed.question
    offer = codec.dump(list[Grant], list(question.grants)) if question.grants else None
    db.execute(
        "INSERT INTO approvals (id, turn_seq, call_id, tool, arguments, summary, grant_offer,"
        " created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            approval_id,
            turn_seq,
            call.id,
            call.name,
            call.arguments,
            question.text,
            offer,
            now,
            now + secs,
        ),
    )


def grants_offered(db: Connection, approval_id: str) -> list[Grant]:
    (offer,) = db.execute(
        "SELECT grant_offer FROM approvals WHERE id = ?", (approval_id,)
    ).fetchone()
    return grants_in(offer)


def grants_in(offer: str | None) -> list[Grant]:
    return codec.load(list[Grant], offer) if offer else []


def get(db: Connection, approval_id: str) -> StoredApproval | None:
    row = db.execute(f"{_SELECT} WHERE a.id = ?", (approval_id,)).fetchone()
    return StoredApproval(*row) if row else None


def asked_in(db: Connection, approval_id: str, conversation_id: int) -> None:
    db.execute("UPDATE approvals SET asked_in = ? WHERE id = ?", (conversation_id, approval_id))


def pending(db: Connection, conversation_id: int) -> list[StoredApproval]:
    """Those that were asked in the conversation."""
    rows = db.execute(
        f"{_SELECT} WHERE a.status = 'pending' AND coalesce(a.asked_in, t.conversation_id) = ?"
        " ORDER BY a.turn_seq",
        (conversation_id,),
    )
    return [StoredApproval(*row) for row in rows]


def raised_by(db: Connection, conversation_id: int, person: str, by: float) -> list[StoredApproval]:
    """Pending ones from turns that the person was waiting for."""
    rows = db.execute(
        f"{_SELECT} WHERE a.status = 'pending' AND t.conversation_id = ? AND t.person = ?"
        " AND a.created_at <= ? AND NOT t.unattended",
        (conversation_id, person, by),
    )
    return [StoredApproval(*row) for row in rows]


def overdue(db: Connection, now: float) -> list[StoredApproval]:
    """Also those from the future: the clock was set back, and so their age is unknown."""
    rows = db.execute(
        f"{_SELECT} WHERE a.status = 'pending' AND (a.expires_at <= ? OR a.created_at > ?)",
        (now, now + _CLOCK_SLACK_SECS),
    )
    return [StoredApproval(*row) for row in rows]


def answer(db: Connection, approval_id: str, status: Answer, person: str | None = None) -> bool:
    """False if it had been answered already."""
    cursor = db.execute(
        "UPDATE approvals SET status = ?, answered_by = ? WHERE id = ? AND status = 'pending'",
        (status, person, approval_id),
    )
    return cursor.rowcount == 1


def decisions(db: Connection, turn_seq: int) -> dict[tuple[str, str], bool]:
    """For each call id and the text that was shown for it, whether it was approved."""
    rows = db.execute(
        "SELECT call_id, summary, status FROM approvals WHERE turn_seq = ? AND status != 'pending'",
        (turn_seq,),
    )
    return {(call_id, summary): status == "approved" for call_id, summary, status in rows}
