"""Stores each message before it is acknowledged, and answers a conversation's in order."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from weakref import WeakValueDictionary

from aidaemon.config.schema import TurnSettings
from aidaemon.core.channels import Outgoing
from aidaemon.core.events import Settled
from aidaemon.core.people import Actor
from aidaemon.core.shares import Places, on_behalf_of
from aidaemon.core.text import counted
from aidaemon.core.trace import Trace
from aidaemon.core.turns import (
    Address,
    Decision,
    Incoming,
    Turn,
    Upload,
)
from aidaemon.engine.admission import Admission
from aidaemon.engine.approvals import confirmation
from aidaemon.engine.commands.table import Commands
from aidaemon.engine.feed import Report
from aidaemon.engine.jobs import Jobs
from aidaemon.engine.replies import Replies
from aidaemon.engine.runner import TurnRunner
from aidaemon.engine.space import Space
from aidaemon.store import conversations, turns

log = logging.getLogger(__name__)

# More would only slow each other, until their calls to the model timed out.
OWNERS_AT_ONCE = 500

_STORED_AT_ONCE = 3
# A long message takes more work, and so more places.
_CHARS_A_PLACE = 10_000
_CLEARED = "An owner stopped the messages that you had waiting here."


class Inbox:
    def __init__(
        self,
        replies: Replies,
        runner: TurnRunner,
        commands: Commands,
        space: Space,
        jobs: Jobs,
        settings: TurnSettings,
        expect: Callable[[str], None],
    ) -> None:
        self._db, self._clock = replies.db, replies.clock
        self._replies, self._feed, self._delivery = replies, replies.feed, replies.delivery
        self._runner, self._approvals = runner, runner.approvals
        self.gathering = runner.joining.gathering
        self._access = replies.letters.access
        self._commands = commands
        self._space = space
        self._expect = expect
        self._admission = Admission(replies, runner, commands, settings.max_queued, self.wake)
        self.submit, self.require_room = self._admission.submit, self._admission.require_room
        self._workers = jobs.workers("Conversation", self._answer_next)
        self._for_members = Places(settings.max_running)
        self._for_owners = Places(max(settings.max_running, OWNERS_AT_ONCE))
        self._storing = Places(_STORED_AT_ONCE, owners_wait=False)
        # By conversation: the turn that has begun, and a lock that keeps `stop` from racing that.
        self._begun: dict[int, int] = {}
        # A turn's own lock, by its id, is held for as long as it runs.
        self._locks: WeakValueDictionary[int | str, asyncio.Lock] = WeakValueDictionary()

    async def accept(self, message: Incoming, uploads: Sequence[Upload] = ()) -> Turn:
        """Check and submit what a person sent. Once this returns, it will be answered."""
        message = self._admission.checked(message, uploads)
        if uploads:
            message = replace(message, files=await self._space.save(message, uploads))
        self._expect(message.own_words)
        # A caller who leaves now must not strand a stored message.
        return await asyncio.shield(self._take(message))

    async def _take(self, message: Incoming) -> Turn:
        # Owners' writes share each commit with these, so a flood must not come all at once.
        with on_behalf_of(message.actor):
            async with self._storing.taken():
                turn, new = await self._db.write(self._admission.admit, message)
        if new and turn.kind == "urgent":
            await self._commands.run(turn)
        elif new and turn.message.follows:
            self._runner.make_way_for(turn)
        return turn

    def wake(self, conversation_id: int) -> None:
        self._workers.wake(conversation_id)

    async def ask(
        self, message: Incoming, uploads: Sequence[Upload] = (), report: Report | None = None
    ) -> Turn:
        """Accept, and wait until the turn has ended or needs an approval."""
        with self._feed.watch(message.address) as watch:
            turn = await watch.settled(await self.accept(message, uploads), report)
            # Whoever approves is waiting for the work, not for the word "Approved".
            resumed = (
                await self._db.read(turns.get, turn.trace.resumed) if turn.trace.resumed else None
            )
            return await watch.settled(resumed, report) if resumed else turn

    async def decide(self, actor: Actor, approval_id: str, decision: Decision) -> Turn:
        """Answer an approval. The turn that it held goes on."""
        return await asyncio.shield(self._decide(actor, approval_id, decision))

    async def _decide(self, actor: Actor, approval_id: str, decision: Decision) -> Turn:
        turn = await self._approvals.answer(actor, approval_id, decision)
        self._workers.wake(turn.conversation_id)
        return turn

    async def decide_and_wait(
        self, actor: Actor, approval_id: str, decision: Decision, report: Report | None = None
    ) -> Turn:
        """Of another person's private turn, the one who decides gets only how it stands."""
        message = (await self._approvals.turn_of(approval_id)).message
        readable = actor.may_read(message.actor.scope)
        with self._feed.watch(message.address) as watch:
            resumed = await self.decide(actor, approval_id, decision)
            turn = await watch.settled(resumed, report if readable else None)
        if readable:
            return turn
        reply = turn.reply if turn.approval else confirmation(resumed, decision)
        return replace(turn, reply=reply, trace=Trace())

    async def stop_turn(self, turn: Turn) -> None:
        """Whether it is queued, running or waiting for approval. Returns once it has ended."""
        async with self._lock(turn.conversation_id):
            if self._begun.get(turn.conversation_id) == turn.seq:
                self._runner.stop(turn.conversation_id, turn.message.actor)
            async with self._lock(turn.id):
                now = await self._db.read(turns.get, turn.id)
            if now and now.approval:
                await self._approvals.cancel(now.approval.id)
                # An owner may have answered first.
                now = await self._db.read(turns.get, turn.id)
            if now and now.status == "open":
                now.trace.ending = "stopped"
                await self._replies.settle(replace(now, status="failed", reply="Stopped."))

    async def stop(self, conversation_id: int, person: str, by: Turn) -> tuple[bool, int]:
        """Ends the person's turns there, up to `by`. Gives if one ran, and how many waited."""
        async with self._lock(conversation_id):
            turn = self._runner.turn_in(conversation_id)
            theirs = turn is not None and turn.message.actor.person == person
            stopped = theirs and self._runner.stop(conversation_id, by.message.actor)
            begun = self._begun.get(conversation_id, 0)
            dropped = await self._db.write(turns.drop_waiting, conversation_id, person, begun, by)
        for turn_id in dropped:
            if turn := await self._db.read(turns.get, turn_id):
                self._feed.publish(turn, Settled(turn))
                address, own = turn.message.address, by.message.actor.person == person
                # A terminal waits for each reply. Elsewhere, one for each would be a new flood.
                if address.channel == "terminal" or (turn_id == dropped[-1] and not own):
                    told = Outgoing(turn.reply if own else _CLEARED, turn.id, failed=True)
                    await self._delivery.post(address, told)
        return stopped, len(dropped)

    async def interrupt(self, actor: Actor, address: Address) -> None:
        """Stops the turn that is running there, and leaves those that wait."""
        self._runner.stop(await self._db.write(conversations.ensure, address, self._clock()), actor)

    async def stop_here(self, turn: Turn) -> str:
        """What `/stop` does in its conversation. Gives the reply."""
        actor = turn.message.actor
        under_way = self._runner.turn_in(turn.conversation_id)
        others = under_way is not None and under_way.message.actor.person != actor.person
        if others and actor.is_owner:
            self._runner.stop(turn.conversation_id, actor)
        stopped, dropped = await self.stop(turn.conversation_id, actor.person, turn)
        cancelled = await self._approvals.cancel_for(turn)
        if dropped:
            return f"OK. I dropped {counted(dropped, 'waiting message')}."
        if others and not cancelled:
            actor.require_owner("stop someone else's request")
        stopped = stopped or others or cancelled or self._stop_unreachable(actor)
        return "OK." if stopped else "Nothing is running."

    def _stop_unreachable(self, actor: Actor) -> bool:
        """Their turns that run where nobody can type `/stop`, as a webhook's does."""
        found = [
            turn.conversation_id
            for turn, _ in self._runner.under_way.values()
            if turn.message.origin.unattended and turn.message.actor.scope == actor.scope
            if not self._access.is_written_to(turn.message.address)
        ]
        for conversation_id in found:
            self._runner.stop(conversation_id, actor)
        return bool(found)

    async def stop_all(self, who: str, by: Turn) -> int:
        """Of a person, an account or "members", everywhere. Gives how many it ended."""
        by.message.actor.require_owner("stop someone else's requests")
        found = await self._db.read(turns.open_of, who)
        return sum(map(sum, await asyncio.gather(*(self.stop(*where, by) for where in found))))

    async def resume(self, address: Address) -> Turn | None:
        """Take up one conversation's stored messages. Returns the first."""
        conversation_id = await self._db.write(conversations.ensure, address, self._clock())
        self._workers.wake(conversation_id)
        return await self._db.read(turns.next_open, conversation_id)

    async def recover(self) -> None:
        """Take up all that the last run left."""
        conversation_ids, urgent = await self._db.write(turns.recover)
        for conversation_id in conversation_ids:
            self._workers.wake(conversation_id)
        for turn in urgent:
            await self._commands.run(turn)

    async def close(self, grace_secs: float) -> None:
        if self._runner.under_way and grace_secs:
            log.warning("Stopping. Answers under way get up to %.0f s to finish.", grace_secs)
        await self._workers.close(grace_secs)

    async def _answer_next(self, conversation_id: int) -> bool:
        commits = self._db.commits
        waiting = await self._db.read(turns.next_open, conversation_id)
        if waiting is None:
            return False
        await self.gathering.wait(waiting)
        actor, seq = waiting.message.actor, waiting.seq
        places = 1 + len(waiting.message.text) // _CHARS_A_PLACE
        if places > 1:
            # Many may wait for a place, and each would hold its whole text.
            waiting = None
        with on_behalf_of(actor):
            async with (self._for_owners if actor.is_owner else self._for_members).taken(places):
                await self._answer(conversation_id, seq, waiting, commits)
        return True

    async def _answer(
        self, conversation_id: int, seq: int, turn: Turn | None, commits: int
    ) -> None:
        """`turn` is as it stood after so many commits."""
        async with self._lock(conversation_id):
            if turn is None or commits != self._db.commits:
                turn = await self._db.read(turns.next_open, conversation_id)
            # The one that waited for this place may have been stopped meanwhile.
            turn = await self.gathering.whole(turn) if turn and turn.seq == seq else None
        if turn is None:
            return
        self._begun[conversation_id] = turn.seq
        try:
            async with self._lock(turn.id):
                await (self._commands.run if turn.kind == "command" else self._runner.run)(turn)
        finally:
            del self._begun[conversation_id]

    def _lock(self, key: int | str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())
