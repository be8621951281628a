"""Stores each message before it is acknowledged, and answers a conversation's in order."""

from dataclasses import replace
from sqlite3 import Connection

from aidaemon.core.clock import Clock
from aidaemon.core.errors import Busy, InvalidInput, TooLarge
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import well_formed
from aidaemon.core.turns import MAX_MESSAGE_CHARS, Address, Decision, Incoming, Kind, Turn
from aidaemon.runtime.answering import Answering
from aidaemon.runtime.commands.table import Commands
from aidaemon.runtime.workers import Workers
from aidaemon.store import conversations, turns
from aidaemon.store.database import Database


class Inbox:
    def __init__(
        self,
        db: Database,
        clock: Clock,
        redactor: Redactor,
        answering: Answering,
        commands: Commands,
        max_queued: int,
    ) -> None:
        self._db = db
        self._clock = clock
        self._redactor = redactor
        self._answering = answering
        self._commands = commands
        self._max_queued = max_queued
        self._workers = Workers("Conversation", self._answer_next)

    async def accept(self, message: Incoming) -> Turn:
        """Once this returns, the message will be answered. A repeat gives the first one's turn."""
        message = self._checked(message)
        turn, new = await self._db.write(self._store, message, self._commands.kind_of(message.text))
        if turn.kind != "urgent":
            self._workers.wake(turn.conversation_id)
        elif new:
            await self._commands.run(turn)
        return turn

    async def ask(self, message: Incoming) -> Turn:
        """Accept, and wait until the turn has ended or needs an approval."""
        with self._answering.feed.watch(message.address) as watch:
            return await watch.settled(await self.accept(message))

    async def decide(self, actor: Actor, approval_id: str, decision: Decision) -> Turn:
        """Answer an approval. The turn that it held goes on."""
        turn = await self._answering.approvals.answer(actor, approval_id, decision)
        self._workers.wake(turn.conversation_id)
        return turn

    async def decide_and_wait(self, actor: Actor, approval_id: str, decision: Decision) -> Turn:
        address = (await self._answering.approvals.turn_of(approval_id)).message.address
        with self._answering.feed.watch(address) as watch:
            return await watch.settled(await self.decide(actor, approval_id, decision))

    async def resume(self, address: Address) -> None:
        """Take up one conversation's stored messages."""
        self._workers.wake(await self._db.write(conversations.ensure, address, self._clock()))

    async def recover(self) -> None:
        """Take up all that the last run left."""
        conversation_ids, urgent = await self._db.write(turns.recover)
        for conversation_id in conversation_ids:
            self._workers.wake(conversation_id)
        for turn in urgent:
            await self._commands.run(turn)

    async def close(self, grace_secs: float) -> None:
        await self._workers.close(grace_secs)

    def _checked(self, message: Incoming) -> Incoming:
        if len(message.text) > MAX_MESSAGE_CHARS:
            raise TooLarge(
                f"The message has {len(message.text):,} characters, and the limit is "
                f"{MAX_MESSAGE_CHARS:,}. Send it in parts."
            )
        text = self._clean(message.text).strip()
        if not text:
            raise InvalidInput("The message is empty. Write something.")
        history = message.history and tuple(
            replace(earlier, content=self._clean(earlier.content)) for earlier in message.history
        )
        return replace(message, text=text, history=history)

    def _clean(self, text: str) -> str:
        return self._redactor.known(well_formed(text))

    def _store(self, db: Connection, message: Incoming, kind: Kind) -> tuple[Turn, bool]:
        if repeat := turns.find_repeat(db, message):
            return repeat, False
        if kind != "urgent" and turns.count_open(db) >= self._max_queued:
            raise Busy(
                f"{self._max_queued:,} messages are waiting already (turns.max_queued), so this "
                "one was not taken. Send it again shortly."
            )
        return turns.accept(db, message, kind, self._clock()), True

    async def _answer_next(self, conversation_id: int) -> bool:
        turn = await self._db.read(turns.next_open, conversation_id)
        if turn is None:
            return False
        await (self._answering.answer(turn) if turn.kind == "chat" else self._commands.run(turn))
        return True
