"""The origins of messages whose sender keeps no conversation with the daemon."""

import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from sqlite3 import Connection

from aidaemon.core.errors import TooLarge
from aidaemon.core.events import ApprovalNeeded, Finished
from aidaemon.core.messages import Message, total_size
from aidaemon.core.recent import Recent
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import well_formed
from aidaemon.core.trace import Asides
from aidaemon.core.turns import Origin, Turn
from aidaemon.engine.agent.loop import Brief
from aidaemon.engine.origins import OriginHandler

INTERRUPTED = "The daemon was interrupted. Send the message again."

_MAX_HISTORY_CHARS = 4_000_000
_MAX_ASIDES = 5000


class LoneQuestion(OriginHandler):
    """From `aidaemon ask`, which has no history."""

    own_history = True


class Clients(OriginHandler):
    """They send the history with each request, and can't be reached once it has ended."""

    own_history = True

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._histories: dict[str, Sequence[Message]] = {}
        # By conversation and place in it. They need last no longer than a provider's cache.
        self._asides: Recent[tuple[int, int], Asides] = Recent(_MAX_ASIDES)

    @contextmanager
    def request(self, history: Sequence[Message]) -> Iterator[Origin]:
        if total_size(history) > _MAX_HISTORY_CHARS:
            raise TooLarge(
                f"The earlier messages have over {_MAX_HISTORY_CHARS:,} characters. "
                "Start a new conversation."
            )
        self._histories[key := uuid.uuid4().hex] = [*map(self._cleaned, history)]
        try:
            yield Origin("client", key)
        finally:
            del self._histories[key]

    def _cleaned(self, said: Message) -> Message:
        content = self._redactor.known(well_formed(said.content))
        return said if content == said.content else replace(said, content=content)

    def history(self, db: Connection, turn: Turn) -> Sequence[Message]:
        return self._histories.get(turn.message.origin.reference, ())

    async def brief(self, turn: Turn, usual: Callable[[Turn], Awaitable[Brief]]) -> Brief:
        """The client never saw what went beside its messages, so that is put back."""
        brief, past = await usual(turn), []
        for place, (said, *rest) in enumerate(brief.past):
            if asides := self._asides.get((turn.conversation_id, place)):
                said = asides.beside(said)
            past.append([said, *rest])
        # It sends the images again itself.
        notes = turn.trace.asides.notes if turn.trace.asides else ()
        self._asides.put((turn.conversation_id, len(past)), Asides(notes))
        return replace(brief, past=past)

    def drop_asides(self) -> None:
        """They hold what was recalled. Doing without them costs only the cached prompt."""
        self._asides.clear()

    def outcome(self, turn: Turn) -> Finished | None:
        if turn.message.origin.reference in self._histories:
            return None
        return Finished(INTERRUPTED, "failed")

    def answer(self, turn: Turn, needed: ApprovalNeeded) -> Finished:
        return Finished(
            f"I didn't do this: {needed.call.name} needs an owner's approval, which can't be "
            "given here. Ask again where it can, such as in `aidaemon chat`.",
            "cancelled",
        )
