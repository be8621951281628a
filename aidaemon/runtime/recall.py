"""Reads, at one moment, all that the store holds for a turn."""

from collections.abc import Iterator
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.agent.facts import MOST_FACTS, KnownFacts
from aidaemon.agent.history import MAX_TURNS, split_turns
from aidaemon.agent.images import pictures
from aidaemon.agent.toolbox import Progress
from aidaemon.core.marks import inherited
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
    # What the turn inherits from strangers' text.
    mark: str


def recall(db: Connection, turn: Turn) -> Stored:
    conversation = conversations.get(db, turn.conversation_id)
    recent = []
    if turn.message.history is None:
        recent = history.recent(db, conversation, turn.seq, MAX_TURNS)
        past = [earlier.messages for earlier in recent]
    else:
        past = split_turns(m for m in turn.message.history if m.role != "system")
    return Stored(
        conversation,
        past,
        _facts(db, turn.message.actor.scope, turn.message.text),
        turns.steps(db, turn.seq),
        Progress(turn.started_call, approvals.decisions(db, turn.seq)),
        grants.keys(db),
        next(filter(None, map(_pictures_in, reversed(recent[-_TURNS_WITH_PICTURES:]))), []),
        [earlier.text for earlier in recent],
        inherited(_marks(db, turn, conversation, recent)),
    )


def _marks(
    db: Connection, turn: Turn, conversation: Conversation, recent: list[history.PastTurn]
) -> Iterator[str]:
    message = turn.message
    yield from (turn.trace.mark, message.as_message().untrusted, *(past.mark for past in recent))
    if message.history is None:
        yield conversation.summary_mark
    given = message.history or ()
    yield from (earlier.untrusted for earlier in given)
    # Each reply inherits from the one before, so the last few tell.
    replies = [earlier.content for earlier in given if earlier.role == "assistant"][-3:]
    for text in (*replies, message.quote.text if message.quote else ""):
        yield history.mark_behind(db, message.actor, text)


def _pictures_in(earlier: history.PastTurn) -> list[Attachment]:
    return pictures(earlier.incoming.files) if earlier.incoming else []


def _facts(db: Connection, scope: str, text: str) -> KnownFacts:
    newest = facts.newest(db, scope, MOST_FACTS + 1)
    return KnownFacts.whole(newest) or KnownFacts.chosen(
        facts.oldest_in(db, scope, _CORE_CATEGORY, 20), facts.search(db, scope, text, 40), newest
    )
