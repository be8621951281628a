"""What is sent, and where, when a turn ends or waits. All of it is part of a transaction."""

from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.channels import Button, Outgoing
from aidaemon.core.clock import Clock
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import SILENT, Address, Approval, Turn
from aidaemon.engine.access import Access
from aidaemon.engine.origins import Origins
from aidaemon.store import approvals, conversations, outbox

Letter = tuple[Address, Outgoing]


@dataclass(frozen=True)
class Letters:
    access: Access
    origins: Origins
    redactor: Redactor
    clock: Clock

    def about(self, db: Connection, turn: Turn) -> list[Letter]:
        # Looked up again, since a group may have changed its id during the turn.
        here, message = conversations.get(db, turn.conversation_id).address, turn.message
        if message.origin.parent:
            return []
        if turn.approval:
            return self._question(db, turn, turn.approval, here)
        if turn.trace.ending == "joined":
            # A terminal waits for each reply. Elsewhere the one answer is enough.
            told = Outgoing("Added to the request under way.", turn.id, resumed=turn.trace.resumed)
            return [(here, told)] if here.channel == "terminal" else []
        text, trace = self.origins.of(message).settled(db, turn), turn.trace
        if message.origin.unattended:
            if turn.reply == SILENT and not trace.artifacts:
                return []
            here = self.access.heard_at(db, here, message.actor.person)
        outgoing = Outgoing(
            text,
            turn.id,
            files=tuple(trace.artifacts),
            buttons=_feedback_buttons(turn),
            failed=turn.status == "failed",
            resumed=trace.resumed,
        )
        return [(here, outgoing)]

    def after_failure(self, db: Connection, turn: Turn, failed: Address) -> list[Letter]:
        """A question goes to the next owner. The terminal comes last, and keeps it until opened."""
        if turn.approval is None:
            self.origins.of(turn.message).undelivered(db, turn, failed)
            return []
        asked_there = approvals.pending(db, conversations.ensure(db, failed, self.clock()))
        if all(one.id != turn.approval.id for one in asked_there):
            return []
        owners = self.access.owner_addresses(db, rather=turn.message.address.channel)
        owner = next(
            (at for at in owners[:-1] if not outbox.has_failed(db, turn.id, at)), owners[-1]
        )
        return [self._passed_on(db, turn, turn.approval, owner)]

    def _question(
        self, db: Connection, turn: Turn, approval: Approval, here: Address
    ) -> list[Letter]:
        message, letters = turn.message, []
        waiting = not message.origin.unattended
        if turn.preamble and waiting:
            # By itself, so that it can't pass for part of the question, or hide any.
            letters.append((here, Outgoing(turn.preamble, turn.id, resumed=turn.id)))
        if message.actor.is_owner and waiting:
            text = self.redactor.known(approval.question)
            return [*letters, (here, Outgoing(text, turn.id, approval, buttons=_buttons(approval)))]
        owner = self.access.owner_addresses(db, rather=here.channel)[0]
        letters.append(self._passed_on(db, turn, approval, owner))
        if waiting:
            told = Outgoing("That needs an owner's approval, so I have asked for it.", turn.id)
            letters.append((here, told))
        return letters

    def _passed_on(self, db: Connection, turn: Turn, approval: Approval, to: Address) -> Letter:
        approvals.asked_in(db, approval.id, conversations.ensure(db, to, self.clock()))
        message, actor = turn.message, turn.message.actor
        known = self.access.accounts(db).get(actor.account)
        name = message.speaker or (known.name if known else "")
        sender = f"{name} ({actor.account})" if name else actor.account
        who = self.origins.of(message).asker(message, sender)
        where = f", in the group {actor.group}," if actor.group else ""
        text = f"{who}{where} asks: {self.redactor.known(approval.question)}"
        return to, Outgoing(text, turn.id, approval, buttons=_buttons(approval))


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
