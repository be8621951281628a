"""Commands that make a skill of a conversation, and keep or undo a learnt one."""

from dataclasses import dataclass

from aidaemon.core.disclosure import told
from aidaemon.core.errors import Conflict
from aidaemon.core.turns import Turn
from aidaemon.engine.commands.table import Command
from aidaemon.features.learning.operations import Learning


@dataclass(frozen=True)
class LearningCommands:
    learning: Learning

    def all(self) -> list[Command]:
        return [
            Command("learn", "Make a skill of what was just done", self._learn),
            Command("keep SKILL", "End a learnt skill's probation", self._keep),
            Command("undo SKILL", "Take a learnt skill away", self._undo),
        ]

    async def _learn(self, turn: Turn, argument: str) -> str:
        lesson = await self.learning.learn(turn.message.actor, turn.conversation_id)
        if lesson.state == "undrafted":
            raise Conflict(f"Nothing was learnt. {lesson.reason} Say /learn to try again.")
        undo = f" `/undo {lesson.skill}` takes it away." * (lesson.state == "probation")
        return told(turn.message.actor, lesson.reason) + undo

    async def _keep(self, turn: Turn, which: str) -> str:
        return await self.learning.keep(turn.message.actor, which)

    async def _undo(self, turn: Turn, which: str) -> str:
        return await self.learning.undo(turn.message.actor, which)
