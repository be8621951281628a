"""Reads, at one moment, all that the store holds for a turn."""

from collections.abc import Iterator
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.agent.facts import MOST_FACTS, KnownFacts
from aidaemon.agent.history import MAX_TURNS, split_turns
from aidaemon.agent.images import pictures
from aidaemon.agent.toolbox import Progress
from aidaemon.core.marks import OUTSIDE, inherited
from aidaemon.core.messages import Message
from aidaemon.core.turns import Attachment, Turn
from aidaemon.store import approvals, conversations, facts, grants, history, turns
from aidaemon.store.conversations import Conversation

_CORE_CATEGORY = "user"
_TURNS_WITH_PICTURES = 3


@dataclass(frozen=True)
class Stored:
    conversation: Conversation
    past: list[list[Message]]
    facts: KnownFacts
    steps: list[Message]
    progress: Progress
    granted: frozenset[str]
    last_pictures: list[Attachment]
    # The user's own words in each of the earlier turns.
    said: list[str]
    summary: str
    # From the strangers' text that the turn itself has taken in.
    own_mark: str
    # From that, and from the history.
    mark: str


def recall(db: Connection, turn: Turn) -> Stored:
    conversation = conversations.get(db, turn.conversation_id)
    steps = turns.steps(db, turn.seq)
    own_mark = inherited(_taken_in(db, turn, steps))

    def is_given(mark: str) -> bool:
        # Nobody is there to answer for a schedule. So it gets a marked text, such as its last
        # result, only once it has read the like itself, when that brings no further question.
        return not turn.message.firing or mark in ("", own_mark) or own_mark == OUTSIDE

    recent, summary = [], ""
    if turn.message.history is None:
        recent = history.recent(db, conversation, turn.seq, MAX_TURNS)
        recent = [earlier if is_given(earlier.mark) else earlier.unmarked() for earlier in recent]
        past = [earlier.messages for earlier in recent]
        marks = [earlier.mark for earlier in recent]
        if is_given(conversation.summary_mark):
            summary = conversation.summary
            marks.append(conversation.summary_mark)
    else:
        past = split_turns(m for m in turn.message.history if m.role != "system")
        replies = [m.content for m in turn.message.history if m.role == "assistant"][-MAX_TURNS:]
        marks = [history.mark_behind(db, turn.message.actor, text) for text in set(replies)]
    return Stored(
        conversation,
        past,
        _facts(db, turn.message.actor.scope, turn.message.text),
        steps,
        Progress(turn.started_call, approvals.decisions(db, turn.seq)),
        grants.keys(db),
        next(filter(None, map(_pictures_in, reversed(recent[-_TURNS_WITH_PICTURES:]))), []),
        [earlier.text for earlier in recent],
        summary,
        own_mark,
        inherited([own_mark, *marks]),
    )


def _taken_in(db: Connection, turn: Turn, steps: list[Message]) -> Iterator[str]:
    message = turn.message
    yield turn.trace.mark
    yield from (m.untrusted for m in (*(message.history or ()), message.as_message(), *steps))
    if message.quote:
        yield history.mark_behind(db, message.actor, message.quote.text)


def _pictures_in(earlier: history.PastTurn) -> list[Attachment]:
    return pictures(earlier.incoming.files) if earlier.incoming else []


def _facts(db: Connection, scope: str, text: str) -> KnownFacts:
    newest = facts.newest(db, scope, MOST_FACTS + 1)
    return KnownFacts.whole(newest) or KnownFacts.chosen(
        facts.oldest_in(db, scope, _CORE_CATEGORY, 20), facts.search(db, scope, text, 40), newest
    )
