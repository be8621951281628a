"""Settles in which project and as which agent a turn runs, and what it is about."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from aidaemon.core.assignments import Signals
from aidaemon.core.folder import Folder
from aidaemon.core.people import Actor
from aidaemon.core.turns import Turn
from aidaemon.engine.projects import Projects
from aidaemon.projects.agents import DEFAULT_AGENT, AgentProfile
from aidaemon.projects.kinds import Kind, kind_of
from aidaemon.projects.paths import MAX_PATHS, Paths
from aidaemon.projects.project import Project
from aidaemon.routing.followups import has_topic
from aidaemon.routing.scope import scoped_by_agent
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.store.conversations import Conversation


@dataclass(frozen=True)
class Workplace:
    actor: Actor
    agent: AgentProfile
    project: Project | None
    # What the agent is told of, and the wider one from which a user or a step may name a skill.
    catalog: Catalog
    nameable: Catalog

    async def signals(
        self, turn: Turn, earlier: Sequence[str], touched: Sequence[str], workspace: Folder
    ) -> Signals | None:
        """None for a plain message, which then pays nothing for any of this."""
        message, project = turn.message, self.project
        chosen, scoped = message.assignment, self.catalog.derived(scoped_by_agent)
        plain = self.agent.name == DEFAULT_AGENT and DEFAULT_AGENT not in scoped
        if plain and not (project or chosen.kind):
            return None
        # "Yes, go on" is about what was asked before it.
        text = next(filter(has_topic, (message.text, *reversed(earlier))), message.text)
        text = text if text is message.text else f"{text}\n{message.text}"
        reason = chosen.kind_reason
        kind = Kind(chosen.kind, reason) if reason else kind_of(text, chosen.kind)
        paths = project.paths if project else Paths(workspace.root)
        mentioned = await asyncio.to_thread(paths.mentioned, text)
        files = dict.fromkeys([*paths.given(chosen.paths), *mentioned, *touched])
        return Signals(
            self.actor.project,
            self.agent.name,
            kind.name,
            kind.reason,
            project.stacks if project else (),
            tuple(files)[:MAX_PATHS],
        )


async def workplace_of(
    turn: Turn, conversation: Conversation, projects: Projects, library: Library
) -> Workplace:
    """Rights are checked on every turn, also on one that resumes: the config may have changed."""
    chosen, began = turn.message.assignment, turn.trace.work
    if turn.trace.routing_ms is None:
        name, agent_name = (
            chosen.project or projects.of(conversation),
            chosen.agent or conversation.agent,
        )
    else:
        name, agent_name = (began.project, began.agent) if began else ("", "")
    actor, agent = projects.enter(turn.message.actor, name), projects.agent(agent_name)
    if name:
        view = await library.team_view(name)
        view.project.require_folder()
        project, catalog = view.project, view.catalog.seen_by(actor)
    else:
        project, catalog = None, (await library.catalog()).seen_by(actor)
    for missing in (skill for skill in agent.skills or () if not catalog.find(skill)):
        turn.trace.note(f"There is no skill {missing} here. Check agents.{agent.name}.skills.")
    actor = replace(actor, attached=agent.skills)
    return Workplace(actor, agent, project, catalog.narrowed(agent.skills), catalog)
