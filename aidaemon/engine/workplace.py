"""Settles in which project and as which agent a turn runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from aidaemon.core.folder import Folder
from aidaemon.core.people import Actor
from aidaemon.core.repository import Repository
from aidaemon.core.turns import Turn
from aidaemon.engine.agents import AgentProfile
from aidaemon.engine.origins import Origins
from aidaemon.engine.projects import Projects
from aidaemon.engine.turn_state import TurnState, read_state
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.project.project import Project
from aidaemon.store import conversations
from aidaemon.store.conversations import Conversation
from aidaemon.store.database import Database
from aidaemon.store.workspaces import workspace_of


@dataclass(frozen=True)
class Workplace:
    actor: Actor
    agent: AgentProfile
    workspace: Folder
    project: Project | None
    repository: Callable[[], Repository] | None
    # What the agent is told of, and the wider one from which a user or a step may name a skill.
    catalog: Catalog
    nameable: Catalog


@dataclass(frozen=True)
class Workplaces:
    state_dir: Path
    db: Database
    library: Library
    projects: Projects
    origins: Origins

    async def enter(self, turn: Turn) -> tuple[TurnState, Workplace]:
        """A history that holds a project's text goes to no other project, and to no outsider."""
        state = await self.db.read(read_state, turn, self.origins)
        here = await self._find(turn, state.conversation)
        now, held = here.actor.project, state.conversation.held_project
        unchanged = now == held or (not now and self.projects.admits(here.actor, held))
        if unchanged or turn.message.origin.parent:
            return state, here
        await self.db.write(conversations.hold_project, state.conversation, now, turn.seq)
        if held:
            turn.trace.note("The conversation started afresh, since its project changed.")
        return await self.db.read(read_state, turn, self.origins), here

    async def _find(self, turn: Turn, conversation: Conversation) -> Workplace:
        """Rights are checked on every turn, also one that resumes: the config may have changed."""
        message, began = turn.message, turn.trace.work
        if message.origin.parent:
            name, agent_name = message.assignment.project, message.assignment.agent
        elif turn.trace.routing_ms is None:
            name = message.assignment.project or self.projects.of(conversation)
            agent_name = message.assignment.agent or conversation.agent
        else:
            name, agent_name = (began.project, began.agent) if began else ("", "")
        actor, agent = self.projects.enter(message.actor, name), self.projects.agent(agent_name)
        if project := await self.library.project(name) if name else None:
            project.require_folder()
        catalog = project.catalog if project else await self.library.catalog()
        catalog = catalog.seen_by(actor.unattached)
        for missing in (skill for skill in agent.skills or () if not catalog.find(skill)):
            turn.trace.note(f"There is no skill {missing} here. Check agents.{agent.name}.skills.")
        # A child's actor comes with its parent's skills, which an agent can only narrow.
        own = catalog.narrowed(actor.attached).narrowed(agent.skills)
        attached = agent.skills if actor.attached is None else tuple(s.id for s in own.skills)
        return Workplace(
            replace(actor, attached=attached),
            agent,
            workspace_of(self.state_dir, message.address),
            project,
            partial(self.library.teams[name].repository, project) if project else None,
            own,
            catalog,
        )
