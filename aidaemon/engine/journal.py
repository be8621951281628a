"""Writes down a turn as it runs, so that it can be resumed and explained."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from sqlite3 import Connection
from typing import TypeVar

from aidaemon.core.erasure import Erasure
from aidaemon.core.errors import StorageError
from aidaemon.core.events import LoopEvent, ModelReplied, Retrying, ToolFinished, ToolStarted
from aidaemon.core.marks import inherited
from aidaemon.core.messages import Message, ToolCall
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import clip, one_line
from aidaemon.core.trace import ToolUse
from aidaemon.core.turns import Turn
from aidaemon.engine.saying import Stream
from aidaemon.store import conversations, turns
from aidaemon.store.database import Database

T = TypeVar("T")

_TRACED_ARGUMENTS_CHARS = 1000


class Journal:
    def __init__(
        self, db: Database, turn: Turn, redactor: Redactor, erasures: Sequence[Erasure]
    ) -> None:
        """`erasures` grows when something is forgotten while the turn runs."""
        self.erasures = erasures
        self._db = db
        self._turn = turn
        self._redactor = redactor
        self._unsaved: list[Message] = []
        self._running: list[ToolCall] = []
        self.stream = Stream(redactor)

    async def record(self, event: LoopEvent) -> None:
        trace = self._turn.trace
        match event:
            case Retrying(reason):
                trace.note(self._redactor.anything(reason))
            case ModelReplied(message, call, warning, dropped_history):
                if dropped_history:
                    turn = self._turn
                    await self._db.write(
                        conversations.start_afresh, turn.conversation_id, turn.seq - 1
                    )
                trace.model_calls.append(call)
                trace.cut = event.cut
                trace.mark = inherited([trace.mark, event.mark])
                if warning:
                    trace.warn(warning)
                # A plain answer is stored as the reply; only a provider's own fields need more.
                if message.tool_calls or (message.content and message.extra):
                    self._unsaved.append(message)
            case ToolStarted(call):
                await self.save(call.id)
                self._running.append(call)
            case ToolFinished(call, result, ms):
                self._running = [other for other in self._running if other.id != call.id]
                arguments = clip(call.arguments, _TRACED_ARGUMENTS_CHARS)
                name = one_line(call.name, 80)
                trace.tool_calls.append(ToolUse(name, arguments, result.outcome, ms))
                trace.mark = inherited([trace.mark, result.untrusted])
                # A script's file that the model sends too would otherwise arrive twice.
                again = {(a.filename, a.size) for a in result.artifacts if name == "send_file"}
                kept = (a for a in trace.artifacts if (a.filename, a.size) not in again)
                trace.artifacts = [*kept, *result.artifacts]
                trace.touched = list(dict.fromkeys([*trace.touched, *result.touched]))
                loaded = result.loaded_skill
                if loaded and all(skill.id != loaded.id for skill in trace.active_skills):
                    trace.skills.append(loaded)
                self._unsaved.append(event.message)
                await self.save(None)

    def close(self) -> None:
        """Account for the tools that were cut off."""
        for call in self._running:
            arguments = clip(call.arguments, _TRACED_ARGUMENTS_CHARS)
            self._turn.trace.tool_calls.append(ToolUse(call.name, arguments, "unknown", 0))

    def cleaned(self, value: T) -> T:
        """Without what has been forgotten since it was read, which must not be written back."""
        for erasure in self.erasures:
            value = erasure.applied_to(value)
        return value

    def store_rest(self, db: Connection) -> None:
        turns.add_steps(db, self._turn.seq, self._storable(self._unsaved))

    def _storable(self, messages: list[Message]) -> list[Message]:
        # Reasoning can't be edited, and may be encrypted.
        return [replace(self.cleaned(m), extra={}) if self.erasures else m for m in messages]

    def work_done(self) -> str:
        """For a turn that ends without the model's own account of it."""
        done = Counter(use.name for use in self._turn.trace.tool_calls if use.outcome == "ok")
        names = [name if times == 1 else f"{name} ({times} times)" for name, times in done.items()]
        return f"Before that, I ran {', '.join(names)}." if names else ""

    def doubts(self) -> list[str]:
        names = (use.name for use in self._turn.trace.tool_calls if use.outcome == "unknown")
        return [
            f"{name} was interrupted, so its outcome is unknown. Check whether it took effect."
            for name in dict.fromkeys(names)
        ]

    async def save(self, started_call: str | None) -> None:
        messages, self._unsaved = self._unsaved, []
        # In place, since others add to the same trace.
        vars(self._turn.trace).update(vars(self.cleaned(self._turn).trace))
        try:
            await self._db.write(
                turns.checkpoint, self._turn, self._storable(messages), started_call
            )
        except StorageError:
            # They go in with the reply, which waits for room.
            self._unsaved = messages
            raise
