"""Ends or pauses a turn: one transaction, and then the news."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.core.channels import Button, Outgoing
from aidaemon.core.clock import Clock
from aidaemon.core.events import Settled
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import SILENT, Address, Approval, Turn
from aidaemon.operations.access import Access
from aidaemon.runtime.delivery import Delivery
from aidaemon.runtime.feed import Feed
from aidaemon.store import approvals, conversations, turns
from aidaemon.store.database import Database


@dataclass(frozen=True)
class Replies:
    db: Database
    clock: Clock
    access: Access
    delivery: Delivery
    feed: Feed
    redactor: Redactor

    async def settle(
        self, turn: Turn, first: Callable[[Connection], bool] = lambda db: True
    ) -> None:
        """`first` runs in the same transaction, and calls the whole off by returning False."""
        redact = self.redactor.anything if turn.status == "failed" else self.redactor.known
        turn = replace(turn, reply=redact(turn.reply))
        # The answer exists only in memory. Giving up would mean paying for it again.
        addresses = await self.db.insist(self._store, turn, first)
        if addresses is not None:
            self.feed.publish(turn, Settled(turn))
            for address in addresses:
                self.delivery.wake(address)

    def _store(
        self, db: Connection, turn: Turn, first: Callable[[Connection], bool]
    ) -> list[Address] | None:
        if not first(db):
            return None
        turns.settle(db, turn, self.clock())
        # Looked up again, since a group may have changed its id during the turn.
        here = conversations.get(db, turn.conversation_id).address
        if turn.approval:
            letters = self._question(db, turn, turn.approval, here)
        else:
            letters = self._answer(db, turn, here)
        for address, outgoing in letters:
            self.delivery.enqueue(db, address, outgoing)
        return [address for address, _ in letters]

    def _answer(self, db: Connection, turn: Turn, here: Address) -> list[tuple[Address, Outgoing]]:
        text, trace, firing = turn.reply, turn.trace, turn.message.firing
        if firing:
            if text == SILENT and not trace.artifacts:
                return []
            if trace.ending != "answered":
                text = f"The schedule {firing.name} did not finish. {text}"
            text = "\n\n".join(filter(None, [firing.label, text]))
            if not self.delivery.carries(here):
                # It was made over HTTP, where nobody is waiting now.
                here = self.access.private_address(db, turn.message.actor.person) or here
        outgoing = Outgoing(
            text,
            turn.id,
            files=tuple(trace.artifacts),
            buttons=_feedback_buttons(turn),
            failed=turn.status == "failed",
            resumed=trace.resumed,
        )
        return [(here, outgoing)]

    def _question(
        self, db: Connection, turn: Turn, approval: Approval, here: Address
    ) -> list[tuple[Address, Outgoing]]:
        message = turn.message
        question = Outgoing(turn.reply, turn.id, approval, buttons=_buttons(approval))
        if message.actor.is_owner and not message.firing:
            return [(here, question)]
        owner = self.access.owner_addresses(db, rather=here.channel)[0]
        approvals.asked_in(db, approval.id, conversations.ensure(db, owner, self.clock()))
        who = f"The schedule {message.firing.name}" if message.firing else message.actor.account
        letters = [(owner, replace(question, text=f"{who} asks: {turn.reply}"))]
        if not message.firing:
            told = Outgoing("That needs an owner's approval, so I have asked for it.", turn.id)
            letters.append((here, told))
        return letters


def _buttons(approval: Approval) -> tuple[Button, ...]:
    always = [Button("Always", f"/approve always {approval.id}")] if approval.always else []
    return (
        Button("Approve", f"/approve {approval.id}"),
        *always,
        Button("Deny", f"/deny {approval.id}"),
    )


def _feedback_buttons(turn: Turn) -> tuple[Button, ...]:
    """Only where the answer would teach something."""
    guessed = turn.trace.guessed_skills
    if turn.trace.ending != "answered" or not (guessed or len(turn.trace.tool_calls) > 1):
        return ()
    wrong = [Button("Wrong skill", f"/wrong {turn.id}")] if guessed else []
    return (Button("👍", f"/good {turn.id}"), Button("👎", f"/bad {turn.id}"), *wrong)
