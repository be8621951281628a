"""Commands that choose a project and an agent."""

from dataclasses import dataclass

from aidaemon.core.disclosure import told
from aidaemon.core.text import counted
from aidaemon.core.turns import Turn
from aidaemon.engine.commands.table import command
from aidaemon.engine.conversations import Conversations
from aidaemon.engine.projects import Projects
from aidaemon.features.projects.operations import ProjectOverview

_MAX_LISTED = 10


@dataclass(frozen=True)
class ProjectCommands:
    projects: Projects
    overview: ProjectOverview
    conversations: Conversations

    @command("project [NAME | none]", "Show the project, or work in one")
    async def _project(self, turn: Turn, name: str) -> str:
        projects, actor = self.projects, turn.message.actor
        if name:
            leaving = name.lower() in ("none", "off") and name not in projects.names(actor)
            await projects.choose(actor, turn.message.address, "" if leaving else name)
            actor = projects.enter(actor, "" if leaving else name)
        if not actor.project:
            known = ", ".join(projects.names(actor))
            hint = f"`/project NAME` picks one of {known}." if known else "None is set up for you."
            return f"This conversation is in no project. {hint}"
        row = await self.overview.show(actor)
        return "\n".join(
            [
                f"This conversation works in {row.name}, which has {counted(row.skills, 'skill')} "
                f"of its own. Stacks: {', '.join(row.stacks) or 'none found'}.",
                *(f"- {told(actor, problem)}" for problem in row.problems[:_MAX_LISTED]),
            ]
        )

    @command("agent [NAME]", "Show the agent, or switch to another")
    async def _agent(self, turn: Turn, name: str) -> str:
        projects, actor = self.projects, turn.message.actor
        if name:
            chosen = "" if name.lower() == "default" else name
            await projects.choose(actor, turn.message.address, agent=chosen)
        current = (await self.conversations.of(turn)).agent
        known = ", ".join(projects.agents)
        return f"The agent here is {projects.agent(current).name}. There are {known}."
