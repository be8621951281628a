"""Questions put to an owner. They are rows, so they outlive the process."""

from dataclasses import astuple, dataclass
from sqlite3 import Connection
from typing import Literal

from aidaemon.core import codec
from aidaemon.core.events import ApprovalNeeded
from aidaemon.core.people import Actor, Grant
from aidaemon.core.turns import Address

Answer = Literal["approved", "denied", "cancelled", "expired"]

_CLOCK_SLACK_SECS = 60
# For this long after a reply, "ok" is as likely meant for it as for a question from elsewhere.
_REPLYING_SECS = 120
_PENDING = "a.status = 'pending'"


@dataclass(frozen=True)
class StoredApproval:
    id: str
    turn_id: str
    status: Answer | Literal["pending"]
    summary: str


def add(
    db: Connection, turn_seq: int, approval_id: str, needed: ApprovalNeeded, now: float, secs: float
) -> None:
    call, question = needed.call, needed.question
    offer = codec.dump(list[Grant], list(question.grants)) if question.grants else None
    asked = (call.id, call.name, call.arguments, question.text, offer)
    db.execute(
        "INSERT INTO approvals (id, turn_seq, call_id, tool, arguments, summary, grant_offer,"
        " created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (approval_id, turn_seq, *asked, now, now + secs),
    )


def grants_offered(db: Connection, approval_id: str) -> list[Grant]:
    (offer,) = db.execute(
        "SELECT grant_offer FROM approvals WHERE id = ?", (approval_id,)
    ).fetchone()
    return grants_in(offer)


def grants_in(offer: str | None) -> list[Grant]:
    return codec.load(list[Grant], offer) if offer else []


def get(db: Connection, approval_id: str) -> StoredApproval | None:
    return next(iter(_select(db, "a.id = ?", approval_id)), None)


def asked_in(db: Connection, approval_id: str, conversation_id: int) -> None:
    db.execute("UPDATE approvals SET asked_in = ? WHERE id = ?", (conversation_id, approval_id))


def pending(db: Connection, conversation_id: int) -> list[StoredApproval]:
    """Those that were asked in the conversation."""
    where = f"{_PENDING} AND coalesce(a.asked_in, t.conversation_id) = ? ORDER BY a.turn_seq"
    return _select(db, where, conversation_id)


def any_pending(db: Connection) -> bool:
    return bool(db.execute(f"SELECT 1 FROM approvals a WHERE {_PENDING} LIMIT 1").fetchone())


def raised_by(db: Connection, conversation_id: int, person: str, by: float) -> list[StoredApproval]:
    """Pending ones from turns that the person was waiting for."""
    theirs = "t.conversation_id = ? AND t.person = ? AND a.created_at <= ? AND NOT t.unattended"
    return _select(db, f"{_PENDING} AND {theirs}", conversation_id, person, by)


def overtake(db: Connection, conversation_id: int, turn_id: str | None) -> None:
    """For something that is told there. What a command answers changes no subject."""
    db.execute(
        "UPDATE approvals SET overtaken_in = ?1 WHERE status = 'pending'"
        " AND coalesce(asked_in, (SELECT conversation_id FROM turns WHERE seq = turn_seq)) = ?1"
        " AND NOT EXISTS (SELECT 1 FROM turns t WHERE t.id = ?2"
        " AND (t.seq = turn_seq OR t.kind IN ('command', 'urgent')))",
        (conversation_id, turn_id),
    )


def just_asked(db: Connection, address: Address, actor: Actor) -> list[StoredApproval]:
    """Pending ones that are the actor's concern there, have arrived, and were the last word."""
    here = "(SELECT id FROM conversations WHERE (channel, chat, thread) = (?1, ?2, ?3))"
    own = f"(t.conversation_id = {here} AND t.person = ?4 AND NOT t.unattended)"
    where = f"""{_PENDING} AND ({own} OR a.asked_in = {here} AND ?5)
        AND a.overtaken_in IS NOT {here}
        AND NOT EXISTS (SELECT 1 FROM outbox WHERE turn_id = t.id AND conversation_id = {here}
            AND (failed OR EXISTS (SELECT 1 FROM outbox stuck
                WHERE stuck.conversation_id = {here} AND stuck.attempts AND NOT stuck.failed)))
        AND NOT EXISTS (SELECT 1 FROM turns later WHERE later.conversation_id = {here}
            AND later.kind = 'chat' AND later.seq != t.seq AND later.person = ?4
            AND (later.status = 'open'
                OR later.finished_at > a.created_at - iif({own}, 0, {_REPLYING_SECS})))"""
    return _select(db, where, *astuple(address), actor.person, actor.is_owner)


def overdue(db: Connection, now: float) -> list[StoredApproval]:
    """Also those from the future: the clock was set back, and so their age is unknown."""
    where = f"{_PENDING} AND (a.expires_at <= ? OR a.created_at > ?)"
    return _select(db, where, now, now + _CLOCK_SLACK_SECS)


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


def _select(db: Connection, where: str, *parameters: object) -> list[StoredApproval]:
    query = (
        "SELECT a.id, t.id, a.status, a.summary"
        " FROM approvals a CROSS JOIN turns t ON t.seq = a.turn_seq"
    )
    return [StoredApproval(*row) for row in db.execute(f"{query} WHERE {where}", parameters)]
