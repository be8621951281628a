"""A person's say in which skills a conversation gets."""

from dataclasses import dataclass
from typing import Literal

from aidaemon.core.errors import InvalidInput
from aidaemon.core.people import Actor
from aidaemon.core.turns import Turn
from aidaemon.engine.feedback import Feedback
from aidaemon.engine.skills import UsableSkills
from aidaemon.features.steering import store
from aidaemon.skills.library import Library
from aidaemon.store import conversations
from aidaemon.store.database import Database

MAX_PINNED = 10

State = Literal["pinned", "blocked"] | None


@dataclass(frozen=True)
class Steering:
    db: Database
    library: Library
    skills: UsableSkills
    feedback: Feedback

    async def steer(self, actor: Actor, conversation_id: int, name: str, state: State) -> None:
        if actor.group:
            actor.require_owner("pin or block skills in a group")
        skill = (await self.library.seen_by(actor)).get(name)
        pinned = (await self.db.read(conversations.get, conversation_id)).pinned
        if state == "pinned" and skill.status != "enabled":
            raise InvalidInput(f"{skill.name} is {skill.status}, so it can't be pinned.")
        if state == "pinned" and len({*pinned, skill.id}) > MAX_PINNED:
            raise InvalidInput(f"A conversation takes {MAX_PINNED} pinned skills. Unpin one.")
        await self.db.write(store.set_skill_state, conversation_id, skill.id, state)

    async def describe(self, turn: Turn) -> str:
        conversation = await self.db.read(conversations.get, turn.conversation_id)
        catalog, lines = await self.library.seen_by(turn.message.actor), []
        for title, ids in (("Pinned", conversation.pinned), ("Blocked", conversation.blocked)):
            names = ", ".join(skill.name for skill in filter(None, map(catalog.find, ids)))
            lines.append(f"{title} here: {names or 'none'}.")
        return " ".join(lines)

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
            await self.feedback.teach(turn, choice.id, "wrong")
            await self.db.write(store.deactivate, turn.conversation_id, choice.id)
            said.append(f"Noted: {choice.name} doesn't fit requests like that.")
        if right:
            await self.feedback.teach(turn, right.id, "named")
            await self.db.write(conversations.choose_next_skill, turn.conversation_id, right.id)
            said.append(f"{right.name} does fit, and will be used for your next message.")
        return " ".join(said)
