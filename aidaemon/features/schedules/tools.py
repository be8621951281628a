"""The tool that makes reminders and recurring jobs."""

from typing import Any, Literal

from pydantic import Field

from aidaemon.core.errors import Forbidden
from aidaemon.core.text import one_line
from aidaemon.core.tools import Arguments, Question, Tool, ToolContext, ToolResult
from aidaemon.features.schedules.fields import MAX_NAME_CHARS
from aidaemon.features.schedules.operations import CatchUp, Schedules
from aidaemon.features.schedules.watches.sources import name_of


class ScheduleArguments(Arguments):
    action: Literal["create", "list", "pause", "resume", "delete"]
    name: str = ""
    text: str = Field("", description="A reminder to send as is")
    when: str = Field("", description="Like: in 5m, Sunday 3pm, every day 7:00, or cron")
    prompt: str = Field("", description="Or a task for you to do then")
    watch: str = Field("", description="A URL or skill/script: run only when it has changed")
    timezone: str = Field("", description="IANA, if not the user's")
    catch_up: CatchUp = "once"


class ScheduleTool(Tool[ScheduleArguments]):
    name = "schedule"
    description = "Reminders and recurring jobs."
    arguments = ScheduleArguments
    for_members = True
    action_arguments = dict.fromkeys(("pause", "resume", "delete"), ("name",)) | {"list": ()}

    def __init__(self, schedules: Schedules, skills_are_on: bool) -> None:
        self._schedules = schedules
        self._skills_are_on = skills_are_on

    @property
    def parameters(self) -> dict[str, Any]:
        parameters = super().parameters
        if not self._skills_are_on:
            parameters["properties"]["watch"]["description"] = "A URL: run only when it has changed"
        return parameters

    def is_read_only(self, args: ScheduleArguments) -> bool:
        return args.action == "list"

    def is_lasting(self, args: ScheduleArguments) -> bool:
        return args.action != "list"

    async def approval(self, args: ScheduleArguments, context: ToolContext) -> Question | None:
        # Refused this early, so that no owner is asked about a call that can't run.
        if context.unattended and args.action != "list":
            raise Forbidden(
                "Only a person's message can make or change schedules. If this is a schedule's "
                "run, its time has come: do the task or give the reminder now. Otherwise, tell "
                "the user what to ask for."
            )
        if args.action == "create" and args.watch.strip():
            return await self._schedules.question(args.watch, context)
        return None

    async def run(self, args: ScheduleArguments, context: ToolContext) -> ToolResult:
        return ToolResult(await self._act(args, context))

    async def _act(self, args: ScheduleArguments, context: ToolContext) -> str:
        schedules, actor = self._schedules, context.actor
        match args.action:
            case "create":
                made = await schedules.create(
                    actor,
                    name=args.name
                    or one_line(args.text or args.prompt or name_of(args.watch), MAX_NAME_CHARS),
                    **args.model_dump(exclude={"action", "name"}),
                    conversation_id=context.conversation_id,
                )
                return f"Scheduled {made.name}. {made.outlook}"
            case "list":
                lines = [found.line for found in await schedules.list(actor)]
                return "\n".join(lines) or "There are no schedules."
            case "pause":
                return f"Paused {(await schedules.pause(actor, args.name)).name}."
            case "resume":
                resumed = await schedules.resume(actor, args.name)
                return f"Resumed {resumed.name}. {resumed.outlook}"
            case "delete":
                return f"Deleted {(await schedules.delete(actor, args.name)).name}."
