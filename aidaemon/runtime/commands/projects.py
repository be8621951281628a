"""Commands that choose a project and an agent, and run tasks."""

import re
from dataclasses import dataclass

from aidaemon.core.disclosure import told
from aidaemon.core.errors import Forbidden, InvalidInput
from aidaemon.core.text import counted, one_line
from aidaemon.core.turns import Turn
from aidaemon.operations.registry import Operations
from aidaemon.runtime.commands.table import Command
from aidaemon.store import conversations

_MAX_LISTED = 10
# Phones turn two hyphens into a long dash.
_OPTION = re.compile(r"(?<!\S)(?:--|[–—])(project|workflow|kind)[= ]+(\S+)")
_USAGE = "Use `/task [--workflow NAME] [--kind KIND] TEXT`, `/task show ID` or `/task resume ID`."


@dataclass(frozen=True)
class ProjectCommands:
    operations: Operations

    def all(self) -> list[Command]:
        return [
            Command("project [NAME | none]", "Show the project, or work in one", self._project),
            Command("agent [NAME]", "Show the agent, or switch to another", self._agent),
            Command("task [TEXT | show ID | resume ID]", "Run a workflow here", self._task),
        ]

    async def _project(self, turn: Turn, name: str) -> str:
        projects, actor = self.operations.projects, turn.message.actor
        if name:
            leaving = name.lower() in ("none", "off") and name not in projects.names(actor)
            await projects.choose(actor, turn.message.address, "" if leaving else name)
            actor = projects.enter(actor, "" if leaving else name)
        if not actor.project:
            known = ", ".join(projects.names(actor))
            hint = f"`/project NAME` picks one of {known}." if known else "None is set up for you."
            return f"This conversation is in no project. {hint}"
        row = await projects.show(actor)
        return "\n".join(
            [
                f"This conversation works in {row.name}, which has {counted(row.skills, 'skill')} "
                f"of its own. Stacks: {', '.join(row.stacks) or 'none found'}.",
                *(f"- {told(actor, problem)}" for problem in row.problems[:_MAX_LISTED]),
            ]
        )

    async def _agent(self, turn: Turn, name: str) -> str:
        projects, actor = self.operations.projects, turn.message.actor
        if name:
            chosen = "" if name.lower() == "default" else name
            await projects.choose(actor, turn.message.address, agent=chosen)
        current = (await self.operations.db.read(conversations.get, turn.conversation_id)).agent
        known = ", ".join(agent.name for agent in await projects.agents(actor))
        return f"The agent here is {projects.agent(current).name}. There are {known}."

    async def _task(self, turn: Turn, argument: str) -> str:
        tasks, actor = self.operations.tasks, turn.message.actor
        match argument.lower().replace("#", "").split():
            case [] | ["list"]:
                pages = (await tasks.list(actor))[:_MAX_LISTED]
                lines = [f"- #{p.id} {p.status}: {one_line(p.text, 80)}" for p in pages]
                return "\n".join([*(lines or ["There are no tasks yet."]), "", _USAGE])
            case ["show", number] if number.isdecimal():
                return "\n".join((await tasks.show(actor, int(number[:20]))).lines())
            case ["resume", number] if number.isdecimal():
                return f"Task {(await tasks.resume(actor, int(number[:20]))).id} goes on."
            case ["show" | "resume"]:
                raise InvalidInput(_USAGE)
        return await self._start(turn, argument)

    async def _start(self, turn: Turn, argument: str) -> str:
        tasks, message = self.operations.tasks, turn.message
        actor, options = message.actor, dict(_OPTION.findall(argument))
        if options.get("project", actor.project) != actor.project:
            if actor.group:
                raise Forbidden(
                    "A group's tasks run in its project. An owner sets it with /project."
                )
            actor = self.operations.projects.enter(actor, options["project"])
        plan = await tasks.plan(
            actor,
            _OPTION.sub("", argument),
            options.get("workflow", ""),
            options.get("kind", message.assignment.kind),
            message.assignment.paths,
        )
        page = await tasks.start_in(actor, message.address, plan, turn.id)
        return (
            f"Task {page.id} has started: {', '.join(step.name for step in page.steps)}. Its kind "
            f"is {page.kind}, because {page.kind_reason}. /stop stops it."
        )
