"""The tool that lists, reads and stops a conversation's background jobs."""

from typing import Literal

from aidaemon.core.marks import inherited
from aidaemon.core.tools import Arguments, Tool, ToolContext, ToolResult
from aidaemon.features.jobs.operations import BackgroundJobs, id_in

_TAIL_CHARS = {"output": 16_000, "stop": 2000}
_MOST_LISTED = 20
_NO_NEED_TO_WAIT = "[Don't wait or poll for its end: you get a message then.]"


class JobArguments(Arguments):
    action: Literal["list", "output", "stop"]
    id: str = ""


class JobTool(Tool[JobArguments]):
    name = "job"
    description = "This conversation's background jobs: list them, read one's output, or stop one."
    arguments = JobArguments
    for_members = True
    # Stopping one twice does no more than once.
    read_only = True

    def __init__(self, jobs: BackgroundJobs) -> None:
        self._jobs = jobs

    async def is_offered(self, context: ToolContext) -> bool:
        return await self._jobs.any_in(context.conversation_id)

    async def run(self, args: JobArguments, context: ToolContext) -> ToolResult:
        jobs, actor, here = self._jobs, context.actor, context.conversation_id
        if args.action == "list":
            found = (await jobs.list(actor, here))[:_MOST_LISTED]
            text = "\n".join(job.line(jobs.clock()) for job in found) or "There are no jobs here."
            return ToolResult(text, untrusted=inherited(job.prompted for job in found))
        act = jobs.stop if args.action == "stop" else jobs.output
        job = await act(actor, id_in(args.id), here)
        lines = [job.line(jobs.clock()), job.tail(_TAIL_CHARS[args.action]) or "[no output]"]
        lines += [_NO_NEED_TO_WAIT] if job.status == "running" else []
        return ToolResult("\n".join(lines), untrusted=job.untrusted)
