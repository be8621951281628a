"""A turn that needs an owner's consent rests in the store until it is answered or expires."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from sqlite3 import Connection
from typing import Literal

from aidaemon.core.clock import Clock
from aidaemon.core.errors import Conflict, NotFound
from aidaemon.core.events import ApprovalNeeded
from aidaemon.core.people import Actor
from aidaemon.core.turns import Approval, Decision, Turn
from aidaemon.engine.replies import Replies
from aidaemon.store import approvals, grants, turns
from aidaemon.store.approvals import StoredApproval
from aidaemon.store.database import Database

_ONCE = "Approved this once."
_CLOSED = {
    "cancelled": "The request for approval was cancelled, so that step was not done.",
    "expired": "Nobody approved in time, so that step was not done. Ask again if you want it.",
}


def confirmation(resumed: Turn, decision: Decision) -> str:
    """What to tell the owner who answered."""
    if decision == "always":
        said = (text for text in reversed(resumed.trace.warnings) if text.startswith(_ONCE))
        return next(said, "Approved, and kept for good.")
    return "Denied." if decision == "no" else "Approved."


class Approvals:
    def __init__(self, db: Database, clock: Clock, replies: Replies, expiry_secs: float) -> None:
        self._db = db
        self._clock = clock
        self._replies = replies
        self._expiry_secs = expiry_secs

    async def request(
        self, turn: Turn, needed: ApprovalNeeded, store_steps: Callable[[Connection], None]
    ) -> None:
        approval = Approval.of(secrets.token_hex(6), needed.question.text, needed.question.grants)

        def record(db: Connection) -> bool:
            store_steps(db)
            approvals.add(db, turn.seq, approval.id, needed, self._clock(), self._expiry_secs)
            return True

        waiting = replace(turn, status="waiting", reply=approval.question, approval=approval)
        await self._replies.settle(waiting, record)

    async def turn_of(self, approval_id: str) -> Turn:
        stored = await self._db.read(approvals.get, approval_id)
        turn = await self._db.read(turns.get, stored.turn_id) if stored else None
        if not turn:
            raise NotFound("There is no approval with that id.")
        return turn

    async def pending(self, conversation_id: int) -> list[StoredApproval]:
        return await self._db.read(approvals.pending, conversation_id)

    async def answer(self, actor: Actor, approval_id: str, decision: Decision) -> Turn:
        """Returns the turn, which is back in the inbox."""
        actor.require_owner("answer an approval")
        turn = await self.turn_of(approval_id)
        await self.expire()
        await self._db.write(self._answer, turn, approval_id, decision, actor)
        return replace(turn, status="open", reply="", approval=None)

    async def cancel_for(self, later: Turn) -> bool:
        """The requester has moved on. A message sent before the question is no such sign."""
        if not await self._db.read_kept(["approvals"], approvals.any_pending):
            return False
        pending = await self._db.read(
            approvals.raised_by,
            later.conversation_id,
            later.message.actor.person,
            later.received_at,
        )
        for approval in pending:
            await self._close(approval, "cancelled")
        return bool(pending)

    async def cancel(self, approval_id: str) -> None:
        if stored := await self._db.read(approvals.get, approval_id):
            await self._close(stored, "cancelled")

    async def expire(self) -> None:
        for approval in await self._db.read(approvals.overdue, self._clock()):
            await self._close(approval, "expired")

    async def _close(self, stored: StoredApproval, how: Literal["cancelled", "expired"]) -> None:
        turn = await self.turn_of(stored.id)
        turn.trace.ending = "cancelled"
        closed = replace(turn, status="done", reply=_CLOSED[how], approval=None)
        await self._replies.settle(closed, lambda db: approvals.answer(db, stored.id, how))

    def _answer(
        self, db: Connection, turn: Turn, approval_id: str, decision: Decision, actor: Actor
    ) -> None:
        agreed = decision != "no"
        if not approvals.answer(db, approval_id, "approved" if agreed else "denied", actor.person):
            stored = approvals.get(db, approval_id)
            raise Conflict(f"That approval is closed: it was {stored and stored.status}.")
        offered = approvals.grants_offered(db, approval_id) if agreed else []
        if decision == "always" and all(grant.implied for grant in offered):
            kept = " and ".join(grant.label for grant in offered)
            but = f"Only {kept} are" if kept else "Nothing is"
            turn.trace.warn(f"{_ONCE} {but} allowed for good.")
            turns.checkpoint(db, turn, [], turn.started_call)
        for grant in offered:
            if grant.implied or decision == "always":
                grants.add(db, grant, actor.person, self._clock())
        turns.reopen(db, turn.seq)


class Grants:
    def __init__(self, db: Database) -> None:
        self._db = db

    async def list(self, actor: Actor) -> list[grants.StoredGrant]:
        actor.require_owner("see what is allowed")
        return await self._db.read(grants.listed)

    async def revoke(self, actor: Actor, grant_id: int) -> str:
        actor.require_owner("take back a permission")
        if grant_id < 2**63 and (label := await self._db.write(grants.remove, grant_id)):
            return f"You will be asked again about {label}."
        raise NotFound(f"There is no grant {grant_id}. List the grants to see their ids.")
