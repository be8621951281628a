"""Reads, at one moment, all that the store holds for a turn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.core.marks import OUTSIDE, inherited
from aidaemon.core.messages import Message
from aidaemon.core.turns import Incoming, Turn
from aidaemon.engine.agent.history import MAX_TURNS, split_turns
from aidaemon.engine.agent.toolbox import Progress
from aidaemon.engine.origins import Origins
from aidaemon.routing.followups import Exchange
from aidaemon.store import approvals, conversations, grants, history, turns
from aidaemon.store.conversations import Conversation


@dataclass(frozen=True, eq=False)
class TurnState:
    conversation: Conversation
    # The message, as its origin frames it.
    request: Message
    # It does its own part of some job, whatever the conversation and the job's words say.
    apart: bool
    past: list[list[Message]]
    # The system messages of a history that the origin gave.
    instructions: str
    steps: list[Message]
    progress: Progress
    granted: frozenset[str]
    # The first message that the model has before it, and the last one with its answer.
    opening: str
    previous: Exchange | None
    # The user's own words in each of the earlier turns.
    said: list[str]
    summary: str
    # From the strangers' text that the turn itself has taken in.
    own_mark: str
    # From that, and from the history.
    mark: str


def read_state(db: Connection, turn: Turn, origins: Origins) -> TurnState:
    conversation = conversations.get(db, turn.conversation_id)
    steps = _attributed(turns.steps(db, turn.seq), turn.message)
    origin = origins.of(turn.message)
    given = origin.history(db, turn)
    own_mark = inherited(_taken_in(db, turn, [*given, *steps]))

    def is_given(mark: str) -> bool:
        # Nobody answers for an unattended turn. So it gets a marked text, such as its last
        # result, only once it has read the like itself, when that brings no further question.
        return not turn.message.origin.unattended or mark in ("", own_mark) or own_mark == OUTSIDE

    recent, summary = [], ""
    if not origin.own_history:
        recent = _recent(db, conversation, turn)
        recent = [earlier if is_given(earlier.mark) else earlier.unmarked() for earlier in recent]
        plain = [_framed(earlier, origins) for earlier in recent]
        past = [[one.asides.beside(m[0]), *m[1:]] for one, m in zip(recent, plain, strict=True)]
        marks = [earlier.mark for earlier in recent]
        if is_given(conversation.summary_mark):
            summary = conversation.summary
            marks.append(conversation.summary_mark)
    else:
        past = plain = split_turns(m for m in given if m.role != "system")
        replies = [m.content for m in given if m.role == "assistant"][-MAX_TURNS:]
        marks = [history.mark_behind(db, turn.message.actor, text) for text in set(replies)]
    if background := [m for m in origin.background(db, turn) if is_given(m.untrusted)]:
        past, marks = [*past, background], [*marks, *(m.untrusted for m in background)]
    return TurnState(
        conversation,
        origins.framed(turn.message),
        origin.own_history and not origin.conversational,
        past,
        "\n\n".join(m.content for m in given if m.role == "system"),
        steps,
        Progress(turn.started_call, approvals.decisions(db, turn.seq)),
        grants.keys(db) | origin.granted(db, turn),
        recent[0].text if recent else plain[0][0].content if plain else turn.message.text,
        Exchange(plain[-1][0].content, plain[-1][-1].content) if plain else None,
        [earlier.text for earlier in recent],
        summary,
        own_mark,
        inherited([own_mark, *marks]),
    )


def _taken_in(db: Connection, turn: Turn, more: list[Message]) -> Iterator[str]:
    message = turn.message
    yield turn.trace.mark
    yield from (m.untrusted for m in (message.as_message(), *more))
    if message.quote:
        yield history.mark_behind(db, message.actor, message.quote.text)


def _recent(db: Connection, conversation: Conversation, turn: Turn) -> list[history.PastTurn]:
    """Where no summary was made, half of them go at once, so that requests keep their start."""
    recent = history.recent(db, conversation, turn.seq, MAX_TURNS)
    if len(recent) < MAX_TURNS:
        return recent
    return recent[(MAX_TURNS - history.count(db, conversation, turn.seq)) % (MAX_TURNS // 2) :]


def _framed(earlier: history.PastTurn, origins: Origins) -> list[Message]:
    said, *rest = earlier.messages
    if not earlier.incoming:
        return [said, *rest]
    return [origins.framed(earlier.incoming), *_attributed(rest, earlier.incoming)]


def _attributed(steps: list[Message], message: Incoming) -> list[Message]:
    """Nobody joins an unattended turn. What is added, such as a job's output, is nobody's words."""
    if not message.origin.unattended:
        return steps
    return [replace(step, bare=message.text) if step.role == "user" else step for step in steps]
