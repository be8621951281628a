"""Ends or pauses a turn: one transaction, and then the news."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.core.channels import Button, Outgoing
from aidaemon.core.clock import Clock
from aidaemon.core.events import Settled
from aidaemon.core.secrets import Redactor
from aidaemon.core.trace import Ending
from aidaemon.core.turns import SILENT, Address, Approval, Turn
from aidaemon.core.work import Step
from aidaemon.operations import steps
from aidaemon.operations.access import Access
from aidaemon.runtime import saying
from aidaemon.runtime.delivery import Delivery
from aidaemon.runtime.feed import Feed
from aidaemon.store import approvals, conversations, outbox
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
        if stored := await self.db.insist(self._store, turn, first):
            turn, addresses = stored
            self.feed.publish(turn, Settled(turn))
            for address in addresses:
                self.delivery.wake(address)

    def _store(
        self, db: Connection, turn: Turn, first: Callable[[Connection], bool]
    ) -> tuple[Turn, list[Address]] | None:
        if not first(db):
            return None
        turn = saying.settle(db, turn, self.redactor, self.clock())
        steps.queue_next(db, turn, self.clock())
        # Looked up again, since a group may have changed its id during the turn.
        here = conversations.get(db, turn.conversation_id).address
        if turn.approval:
            letters = self._question(db, turn, turn.approval, here)
        else:
            letters = self._answer(db, turn, here)
        for address, outgoing in letters:
            self.delivery.enqueue(db, address, outgoing)
        return turn, [address for address, _ in letters]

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
        if step := turn.message.step:
            text = f"**{step.label}**\n\n{text}\n\n{_outlook(step, trace.ending)}".strip()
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
        message, letters = turn.message, []
        if turn.preamble and not message.firing:
            # By itself, so that it can't pass for part of the question, or hide any.
            letters.append((here, Outgoing(turn.preamble, turn.id, resumed=turn.id)))
        if message.actor.is_owner and not message.firing:
            text = self.redactor.known(approval.question)
            return [*letters, (here, Outgoing(text, turn.id, approval, buttons=_buttons(approval)))]
        owner = self.access.owner_addresses(db, rather=here.channel)[0]
        letters.append((owner, self._passed_on(db, turn, approval, owner)))
        if not message.firing:
            told = Outgoing("That needs an owner's approval, so I have asked for it.", turn.id)
            letters.append((here, told))
        return letters

    def ask_another_owner(self, db: Connection, turn: Turn, failed: Address) -> list[Address]:
        """The terminal comes last, and keeps a question until it is opened."""
        asked_there = approvals.pending(db, conversations.ensure(db, failed, self.clock()))
        if turn.approval is None or all(one.id != turn.approval.id for one in asked_there):
            return []
        owners = self.access.owner_addresses(db, rather=turn.message.address.channel)
        owner = next(
            (at for at in owners[:-1] if not outbox.has_failed(db, turn.id, at)), owners[-1]
        )
        self.delivery.enqueue(db, owner, self._passed_on(db, turn, turn.approval, owner))
        return [owner]

    def _passed_on(self, db: Connection, turn: Turn, approval: Approval, to: Address) -> Outgoing:
        approvals.asked_in(db, approval.id, conversations.ensure(db, to, self.clock()))
        message, actor = turn.message, turn.message.actor
        known = self.access.accounts(db).get(actor.account)
        name = message.speaker or (known.name if known else "")
        who = f"{name} ({actor.account})" if name else actor.account
        if message.firing:
            who = f"The schedule {message.firing.name}"
        where = f", in the group {actor.group}," if actor.group else ""
        text = f"{who}{where} asks: {self.redactor.known(approval.question)}"
        return Outgoing(text, turn.id, approval, buttons=_buttons(approval))


def _outlook(step: Step, ending: Ending | None) -> str:
    if ending != "answered":
        return f"The task ends here. `/task resume {step.task}` tries this step again."
    return f"The task is done. `/task show {step.task}` lists its skills." * (
        step.number == step.total
    )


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
