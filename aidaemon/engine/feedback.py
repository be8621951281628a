"""What a person says of an answer, and what routing learns from that and from their choices."""

import re
from dataclasses import dataclass

from aidaemon.core.errors import NotFound
from aidaemon.core.people import Actor
from aidaemon.core.turns import Turn
from aidaemon.routing.examples import MAX_EXAMPLE_CHARS, Examples
from aidaemon.routing.followups import has_topic
from aidaemon.routing.search import smalltalk
from aidaemon.routing.search.terms import count_terms
from aidaemon.skills.library import Library
from aidaemon.store import turns
from aidaemon.store.database import Database
from aidaemon.store.examples import Cause

# A button names its turn, since it may be pressed long after.
TURN_ID = re.compile(r"[0-9a-f]{32}")
_MARKED_NAME = re.compile(r"(?<!\S)[$/!]([\w+#.-]+)")


@dataclass(frozen=True)
class Feedback:
    db: Database
    library: Library
    examples: Examples

    async def answer_for(self, command: Turn, argument: str) -> Turn:
        turn_id = argument if TURN_ID.fullmatch(argument) else ""
        return await self.answer_meant(command.message.actor, command.conversation_id, turn_id)

    async def answer_meant(self, actor: Actor, conversation_id: int, turn_id: str = "") -> Turn:
        """The one named, or else the conversation's last."""
        if turn_id:
            turn = await self.db.read(turns.get, turn_id)
        else:
            turn = await self.db.read(turns.last_chat, conversation_id)
        if turn is None or turn.kind != "chat" or turn.message.actor.scope != actor.scope:
            raise NotFound("There is no such answer yet. Send a message first.")
        if turn.message.actor.person != actor.person:
            actor.require_owner("judge an answer to someone else")
        return turn

    async def rate(self, turn: Turn, good: bool | None) -> None:
        """None takes a rating back."""
        await self.db.write(turns.rate, turn.seq, None if good is None else 1 if good else -1)
        for choice in turn.trace.guessed_skills if good else ():
            await self.teach(turn, choice.id, "approved")

    async def learn_from(self, turn: Turn) -> None:
        """Only from a choice that the user or the model made: never from routing's own guess."""
        for choice in turn.trace.active_skills:
            if (choice.cause == "named" or choice.cause == "loaded") and not _is_small_talk(turn):
                await self.teach(turn, choice.id, choice.cause)

    async def teach(self, turn: Turn, skill_id: str, cause: Cause) -> None:
        message = turn.message
        catalog = await self.library.seen_by(message.actor)
        text = _MARKED_NAME.sub(lambda m: "" if catalog.find(m[1]) else m[0], message.text)
        if has_topic(text) and not message.origin.unattended:
            await self.examples.add(message.actor.scope, skill_id, text, cause)


def _is_small_talk(turn: Turn) -> bool:
    """After `/skill NAME`, the next message may well be just a greeting."""
    return not smalltalk.topics(count_terms(turn.message.text[:MAX_EXAMPLE_CHARS]))
