"""The command that lists, runs and changes schedules."""

from dataclasses import dataclass

from aidaemon.core.errors import InvalidInput
from aidaemon.core.turns import Turn
from aidaemon.engine.commands.table import command
from aidaemon.features.schedules.operations import Schedules
from aidaemon.features.schedules.runs import ScheduleRuns

_USAGE = "schedules [run|pause|resume|delete|revoke NAME]"


@dataclass(frozen=True)
class ScheduleCommands:
    schedules: Schedules
    runs: ScheduleRuns

    @command(_USAGE, "List, run or change your schedules")
    async def _run(self, turn: Turn, argument: str) -> str:
        actor = turn.message.actor
        action, *words = argument.split() or ["list"]
        match action.lower(), " ".join(words):
            case "list", "":
                lines = [found.line for found in await self.schedules.list(actor)]
                return "\n".join(lines) or "There are no schedules. Ask me to make one."
            case "run", name if name:
                return await self.runs.start(turn, name)
            case "revoke", name if name:
                return (await self.schedules.revoke(actor, name)).revoked
            case "pause", name if name:
                return f"Paused {(await self.schedules.pause(actor, name)).name}."
            case "resume", name if name:
                resumed = await self.schedules.resume(actor, name)
                return f"Resumed {resumed.name}. {resumed.outlook}"
            case "delete", name if name:
                return f"Deleted {(await self.schedules.delete(actor, name)).name}."
        raise InvalidInput(f"Write `/{_USAGE}`. To make a schedule, ask me in plain words.")
