"""What commands and routes may read of a conversation, and change in it."""

from dataclasses import dataclass, field

from aidaemon.core.errors import InvalidInput
from aidaemon.core.recent import Recent
from aidaemon.core.turns import Address, Branch, Turn
from aidaemon.skills.skill import Skill
from aidaemon.store import conversations, turns
from aidaemon.store.conversations import Conversation
from aidaemon.store.database import Database

_MAX_MODEL_NAME_CHARS = 200
_FINGERPRINTS_AT_HAND = 1000


@dataclass(frozen=True)
class Conversations:
    db: Database
    # The latest, with each one's conversation. To take one from the store costs a commit.
    _left: Recent[str, tuple[int, Address]] = field(
        default_factory=lambda: Recent(_FINGERPRINTS_AT_HAND)
    )

    async def of(self, turn: Turn) -> Conversation:
        return await self.db.read(conversations.get, turn.conversation_id)

    async def start_afresh(self, turn: Turn) -> None:
        await self.db.write(conversations.start_afresh, turn.conversation_id, turn.seq - 1)

    async def hand_to_model(self, command: Turn, text: str) -> None:
        await self.db.write(turns.make_chat, command.seq, text)

    async def last_answer(self, turn: Turn) -> Turn | None:
        actor, last = turn.message.actor, await self.db.read(turns.last_chat, turn.conversation_id)
        if last and last.trace.work and last.trace.work.project not in ("", actor.project):
            actor.require_owner("see why, outside the project where it happened")
        return last

    async def branches(self, turn: Turn) -> list[Branch]:
        return await self.db.read(turns.branches, turn.id)

    async def last_used_on(self, channel: str) -> Address | None:
        last = await self.db.read(turns.last_chat_on, channel)
        return last.message.address if last else None

    async def set_model(self, turn: Turn, name: str) -> None:
        turn.message.actor.require_owner("change the model")
        if len(name) > _MAX_MODEL_NAME_CHARS or len(name.split()) > 1:
            raise InvalidInput("Give one model's name, as the provider spells it.")
        chosen = None if name.lower() == "default" else name
        await self.db.write(conversations.set_model, turn.conversation_id, chosen)

    async def choose_next_skill(self, turn: Turn, skill: Skill) -> None:
        await self.db.write(conversations.choose_next_skill, turn.conversation_id, skill.id)

    def leave_fingerprint(self, turn: Turn, fingerprint: str) -> None:
        """By which a client that keeps the history itself finds this conversation again."""
        self.db.write_soon(conversations.set_fingerprint, turn.conversation_id, fingerprint)
        self._left.put(fingerprint, (turn.conversation_id, turn.message.address))

    async def take_by_fingerprint(self, fingerprint: str) -> Address | None:
        if not (left := self._left.pop(fingerprint)):
            return await self.db.write(conversations.take_by_fingerprint, fingerprint)
        conversation_id, address = left
        self.db.write_soon(conversations.set_fingerprint, conversation_id, None)
        return address
