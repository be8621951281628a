"""The command that lists, reads and stops background jobs."""

from dataclasses import dataclass

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import fenced
from aidaemon.core.turns import Turn
from aidaemon.engine.commands.table import command
from aidaemon.features.jobs.operations import BackgroundJobs, id_in

_USAGE = "jobs [[stop] ID]"
_TAIL_CHARS = 3000
_MOST_ENDED = 10


@dataclass(frozen=True)
class JobCommands:
    jobs: BackgroundJobs

    @command(_USAGE, "List your background jobs, read one, or stop it", urgent=True)
    async def _run(self, turn: Turn, argument: str) -> str:
        jobs, actor = self.jobs, turn.message.actor
        match argument.lower().split():
            case [] | ["list"]:
                found = await jobs.list(actor)
                shown = found[: _MOST_ENDED + sum(job.status == "running" for job in found)]
                lines = [f"- {job.line(jobs.clock())}" for job in shown]
                return "\n".join(lines) or "There are no background jobs."
            case ["stop", name]:
                return (await jobs.stop(actor, id_in(name))).line(jobs.clock())
            case ["output", name] | [name] if not name.isalpha():
                job = await jobs.output(actor, id_in(name))
                tail = job.tail(_TAIL_CHARS)
                return f"{job.line(jobs.clock())}\n\n{fenced(tail) if tail else 'No output.'}"
        raise InvalidInput(
            "Write `/jobs` to list them, `/jobs ID` to read one, or `/jobs stop ID`."
        )
