"""Stores each message before it is acknowledged, and answers a conversation's in order."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from sqlite3 import Connection
from weakref import WeakValueDictionary

from aidaemon.config.load import Config
from aidaemon.core.channels import Outgoing
from aidaemon.core.clock import Clock
from aidaemon.core.errors import InvalidInput, TooLarge
from aidaemon.core.events import Settled
from aidaemon.core.messages import Message
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.shares import Places, on_behalf_of
from aidaemon.core.text import clip, one_line, well_formed
from aidaemon.core.trace import Trace
from aidaemon.core.turns import (
    MAX_MESSAGE_CHARS,
    MAX_UPLOAD_BYTES,
    MAX_UPLOADS,
    Address,
    Decision,
    Incoming,
    Kind,
    Turn,
    Upload,
)
from aidaemon.operations.space import Space
from aidaemon.runtime.answering import Answering
from aidaemon.runtime.approvals import confirmation
from aidaemon.runtime.commands.table import Commands
from aidaemon.runtime.feed import Report
from aidaemon.runtime.workers import Workers
from aidaemon.store import conversations, turns
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

_QUOTE_CHARS = 8000
_STORED_AT_ONCE = 3
# A long message takes more work, and so more places.
_CHARS_A_PLACE = 10_000
_MAX_HISTORY_CHARS = 4_000_000
_CLEARED = "An owner stopped the messages that you had waiting here."


class Inbox:
    def __init__(
        self,
        db: Database,
        clock: Clock,
        redactor: Redactor,
        answering: Answering,
        commands: Commands,
        config: Config,
        space: Space,
    ) -> None:
        self._db = db
        self._clock = clock
        self._redactor = redactor
        self._answering = answering
        self._commands = commands
        self._space = space
        self._max_queued = config.settings.turns.max_queued
        self._workers = Workers("Conversation", self._answer_next)
        self._places = Places(config.settings.turns.max_running, owners_wait=False)
        self._door = Places(_STORED_AT_ONCE, owners_wait=False)
        # By conversation: the turn that has begun, and a lock that keeps `stop` from racing that.
        self._begun: dict[int, int] = {}
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def accept(self, message: Incoming, uploads: Sequence[Upload] = ()) -> Turn:
        """Once this returns, the message will be answered. A repeat gives the first one's turn."""
        message = self._checked(message, uploads)
        if uploads:
            message = replace(message, files=await self._space.save(message, uploads))
        # A caller who leaves now must not strand a stored message.
        return await asyncio.shield(self._take(message))

    async def _take(self, message: Incoming) -> Turn:
        kind = "chat" if message.files else self._commands.kind_of(message.text)
        # Owners' writes share each commit with these, so a flood must not come all at once.
        with on_behalf_of(message.actor):
            async with self._door.taken():
                turn, new = await self._db.write(self._store, message, kind)
        if turn.kind != "urgent":
            self._workers.wake(turn.conversation_id)
        elif new:
            await self._commands.run(turn)
        return turn

    def wake(self, conversation_id: int) -> None:
        """For a turn that was stored as part of another transaction."""
        self._workers.wake(conversation_id)

    async def ask(
        self, message: Incoming, uploads: Sequence[Upload] = (), report: Report | None = None
    ) -> Turn:
        """Accept, and wait until the turn has ended or needs an approval."""
        with self._answering.feed.watch(message.address) as watch:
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
        turn = await self._answering.approvals.answer(actor, approval_id, decision)
        self._workers.wake(turn.conversation_id)
        return turn

    async def decide_and_wait(
        self, actor: Actor, approval_id: str, decision: Decision, report: Report | None = None
    ) -> Turn:
        """Of another person's private turn, the one who decides gets only how it stands."""
        message = (await self._answering.approvals.turn_of(approval_id)).message
        readable = actor.may_read(message.actor.scope)
        with self._answering.feed.watch(message.address) as watch:
            resumed = await self.decide(actor, approval_id, decision)
            turn = await watch.settled(resumed, report if readable else None)
        if readable:
            return turn
        reply = turn.reply if turn.approval else confirmation(resumed, decision)
        return replace(turn, reply=reply, trace=Trace())

    async def stop(self, conversation_id: int, person: str, by: Turn) -> tuple[bool, int]:
        """Ends the person's turns there, up to `by`. Gives if one ran, and how many waited."""
        running = self._answering.running
        async with self._lock(conversation_id):
            turn, _ = running.turns.get(conversation_id, (None, None))
            theirs = turn is not None and turn.message.actor.person == person
            stopped = theirs and running.stop(conversation_id, by.message.actor)
            begun = self._begun.get(conversation_id, 0)
            dropped = await self._db.write(turns.drop_waiting, conversation_id, person, begun, by)
        for turn_id in dropped:
            if turn := await self._db.read(turns.get, turn_id):
                self._answering.feed.publish(turn, Settled(turn))
                address, own = turn.message.address, by.message.actor.person == person
                # A terminal waits for each reply. Elsewhere, one for each would be a new flood.
                if address.channel == "terminal" or (turn_id == dropped[-1] and not own):
                    told = Outgoing(turn.reply if own else _CLEARED, turn.id, failed=True)
                    await self._answering.replies.delivery.post(address, told)
        return stopped, len(dropped)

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
        if self._answering.running.turns and grace_secs:
            log.warning("Stopping. Answers under way get up to %.0f s to finish.", grace_secs)
        await self._workers.close(grace_secs)

    def _checked(self, message: Incoming, uploads: Sequence[Upload]) -> Incoming:
        if len(uploads) > MAX_UPLOADS or sum(len(u.data) for u in uploads) > MAX_UPLOAD_BYTES:
            raise TooLarge(
                f"A message takes up to {MAX_UPLOADS} files, of {MAX_UPLOAD_BYTES // 10**6} MB in "
                "all. Send them in parts."
            )
        if len(message.text) > MAX_MESSAGE_CHARS:
            raise TooLarge(
                f"The message has {len(message.text):,} characters, and the limit is "
                f"{MAX_MESSAGE_CHARS:,}. Send it in parts."
            )
        if sum(len(earlier.content) for earlier in message.history or ()) > _MAX_HISTORY_CHARS:
            raise TooLarge(
                f"The earlier messages have over {_MAX_HISTORY_CHARS:,} characters. "
                "Start a new conversation."
            )
        text = self._clean(message.text).strip()
        if not (text or uploads or message.files or message.quote):
            raise InvalidInput("The message is empty. Write something.")
        history = message.history and tuple(
            Message(earlier.role, self._clean(earlier.content)) for earlier in message.history
        )
        quote = message.quote and replace(
            message.quote,
            text=clip(self._clean(message.quote.text), _QUOTE_CHARS),
            author=one_line(self._clean(message.quote.author), 80),
        )
        return replace(message, text=text, history=history, quote=quote)

    def _clean(self, text: str) -> str:
        return self._redactor.known(well_formed(text))

    def _store(self, db: Connection, message: Incoming, kind: Kind) -> tuple[Turn, bool]:
        if repeat := turns.find_repeat(db, message):
            return repeat, False
        if kind != "urgent":
            turns.require_room(db, message.actor, self._max_queued)
        return turns.accept(db, message, kind, self._clock()), True

    async def _answer_next(self, conversation_id: int) -> bool:
        waiting = await self._db.read(turns.next_sender, conversation_id)
        if waiting is None:
            return False
        actor, size = waiting
        with on_behalf_of(actor):
            async with self._places.taken(1 + size // _CHARS_A_PLACE):
                await self._answer(conversation_id, actor)
        return True

    async def _answer(self, conversation_id: int, actor: Actor) -> None:
        async with self._lock(conversation_id):
            turn = await self._db.read(turns.next_open, conversation_id)
        # The one that waited for this place may have been stopped meanwhile.
        if turn is None or turn.message.actor != actor:
            return
        self._begun[conversation_id] = turn.seq
        try:
            await (self._answering.answer if turn.kind == "chat" else self._commands.run)(turn)
        finally:
            del self._begun[conversation_id]

    def _lock(self, conversation_id: int) -> asyncio.Lock:
        return self._locks.setdefault(conversation_id, asyncio.Lock())
