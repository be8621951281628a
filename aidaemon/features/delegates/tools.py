"""The tool that hands a task to a delegate, and gives its answer."""

from dataclasses import dataclass
from typing import Any

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import well_formed
from aidaemon.core.tools import Arguments, Tool, ToolContext, ToolResult
from aidaemon.features.delegates.running import Delegates


class DelegateArguments(Arguments):
    task: str
    skills: tuple[str, ...] = ()
    agent: str = ""


@dataclass
class Delegate(Tool[DelegateArguments]):
    name = "delegate"
    description = (
        "Start a subagent (Task tool); get its answer. It shares your files, not this chat: "
        "give a full task. Calls made together run in parallel."
    )
    arguments = DelegateArguments
    for_members = True
    runs_turns = True

    delegates: Delegates
    skills_are_on: bool

    @property
    def parameters(self) -> dict[str, Any]:
        parameters = super().parameters
        if not self.skills_are_on:
            del parameters["properties"]["skills"]
        return parameters

    async def is_offered(self, context: ToolContext) -> bool:
        return self.delegates.may_start(context)

    async def run(self, args: DelegateArguments, context: ToolContext) -> ToolResult:
        if not (task := well_formed(args.task).strip()):
            raise InvalidInput("The task is empty. Say what the delegate is to do.")
        return await self.delegates.run(context, task, args.skills, args.agent)
