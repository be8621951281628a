"""Commands that steer and teach routing."""

from dataclasses import dataclass

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line
from aidaemon.core.turns import Turn
from aidaemon.engine.commands.table import command
from aidaemon.engine.feedback import TURN_ID, Feedback
from aidaemon.features.library import Skills
from aidaemon.features.steering.operations import Routing, State, Steering

_MAX_LISTED = 40


@dataclass(frozen=True)
class RoutingCommands:
    routing: Routing
    steering: Steering
    skills: Skills
    feedback: Feedback

    @command("good", "Say that the last answer was good", True)
    @command("bad", "Say that it was not", False)
    async def _rate(self, good: bool, turn: Turn, argument: str) -> str:
        await self.feedback.rate(await self.feedback.answer_for(turn, argument), good)
        return "Noted. Thank you." if good else "Noted. Tell me what to do differently."

    @command("wrong [SKILL]", "Say that the wrong skill was used")
    async def _wrong(self, turn: Turn, argument: str) -> str:
        name = "" if TURN_ID.fullmatch(argument) else argument
        answer = await self.feedback.answer_for(turn, argument)
        return await self.steering.wrong_skill(turn.message.actor, answer, name)

    @command("pin [SKILL]", "Always use a skill here", "pinned")
    @command("block [SKILL]", "Never pick a skill here", "blocked")
    @command("unpin SKILL", "Undo a pin", None)
    @command("unblock SKILL", "Undo a block", None)
    async def _steer(self, state: State, turn: Turn, name: str) -> str:
        if name:
            await self.steering.steer(turn.message.actor, turn.conversation_id, name, state)
        return await self.steering.describe(turn)

    @command("mode SKILL MODE", "Set a skill to always, auto, manual or off")
    async def _mode(self, turn: Turn, argument: str) -> str:
        name, _, mode = argument.rpartition(" ")
        if not name:
            raise InvalidInput("Give the skill and the mode, as in `/mode devops manual`.")
        return await self.skills.set_mode(turn.message.actor, name, mode)

    @command("examples [SKILL | forget ID]", "Show what routing learnt")
    async def _examples(self, turn: Turn, argument: str) -> str:
        actor, routing = turn.message.actor, self.routing
        verb, _, which = argument.partition(" ")
        if verb.lower() == "forget" and which:
            return await routing.forget_examples(actor, which.strip())
        rows = await routing.list_examples(actor, argument)
        lines = [
            f"- #{row.id} {row.skill} ({row.cause}): {one_line(row.text, 120)}"
            for row in rows[-_MAX_LISTED:]
        ]
        if len(rows) > _MAX_LISTED:
            lines.append(f"\nAnd {len(rows) - _MAX_LISTED:,} older. Name a skill to see its own.")
        return "\n".join(lines) or "No examples yet. Naming a skill, or `/good`, makes one."
