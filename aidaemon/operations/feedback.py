"""What a person says of an answer."""

from dataclasses import dataclass

from aidaemon.core.errors import InvalidInput, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.turns import Turn
from aidaemon.operations.routing import RoutingOperations
from aidaemon.operations.skills import SkillOperations
from aidaemon.store import conversations, turns
from aidaemon.store.database import Database


@dataclass(frozen=True)
class Feedback:
    db: Database
    skills: SkillOperations
    routing: RoutingOperations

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
            await self.routing.teach(turn, choice.id, "approved")

    async def wrong_skill(self, actor: Actor, turn: Turn, name: str = "") -> str:
        """`name` is the wrong one if it was active, and otherwise the right one."""
        named = await self.skills.usable(actor, name) if name else None
        active = [c for c in turn.trace.active_skills if c.cause not in ("pinned", "always")]
        blamed = [choice for choice in active if named and choice.id == named.id]
        right = None if blamed else named
        blamed = blamed or active
        if not (blamed or right):
            raise InvalidInput("No skill was picked for that. Name the right one: `/wrong NAME`.")
        said = []
        for choice in blamed:
            await self.routing.teach(turn, choice.id, "wrong")
            await self.db.write(conversations.deactivate, turn.conversation_id, choice.id)
            said.append(f"Noted: {choice.name} doesn't fit requests like that.")
        if right:
            await self.routing.teach(turn, right.id, "named")
            await self.db.write(conversations.choose_next_skill, turn.conversation_id, right.id)
            said.append(f"{right.name} does fit, and will be used for your next message.")
        return " ".join(said)
