"""Which projects and agents there are, who may use them, and which a conversation has."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aidaemon.config.load import Config
from aidaemon.core.assignments import Assignment
from aidaemon.core.clock import Clock
from aidaemon.core.errors import Conflict, Forbidden, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.text import one_line, well_formed
from aidaemon.core.turns import Address
from aidaemon.engine.agents import DEFAULT_AGENT, AgentProfile, agents_from
from aidaemon.skills.kinds import known_kind
from aidaemon.skills.library import Library
from aidaemon.store import conversations
from aidaemon.store.conversations import Conversation
from aidaemon.store.database import Database


class Projects:
    def __init__(self, config: Config, db: Database, library: Library, clock: Clock) -> None:
        self._projects = config.settings.projects
        self._bound = {chat: name for name, p in self._projects.items() for chat in p.chats}
        self.agents = agents_from(config.settings.agents)
        self._db = db
        self._library = library
        self._clock = clock

    def admits(self, actor: Actor, name: str) -> bool:
        project = self._projects.get(name)
        return actor.is_owner or (project is not None and actor.account in project.members)

    def names(self, actor: Actor) -> Sequence[str]:
        return [name for name in self._projects if self.admits(actor, name)]

    def roots(self, actor: Actor) -> dict[str, Path]:
        """The folders of which the model may tell them. In a group, outsiders would hear of it."""
        return {} if actor.group else {n: self._projects[n].path for n in self.names(actor)}

    def enter(self, actor: Actor, name: str) -> Actor:
        """The actor inside that project, to be given to other operations."""
        if name and not self.admits(actor, name):
            raise Forbidden(
                f'You are not a member of the project "{one_line(name, 80)}". An owner can add '
                f"{actor.account or 'your account'} to its members in the config."
            )
        if name and name not in self._projects:
            known = ", ".join(self._projects)
            others = f", or choose one of these: {known}" if known else ""
            raise NotFound(
                f'There is no project "{one_line(name, 80)}". Add it to the config as '
                f"[projects.NAME] with its path{others}."
            )
        return replace(actor, project=name) if name != actor.project else actor

    def agent(self, name: str) -> AgentProfile:
        if agent := self.agents.get(name.lower() or DEFAULT_AGENT):
            return agent
        known = ", ".join(self.agents)
        raise NotFound(f'There is no agent "{one_line(name, 80)}". Choose one of {known}.')

    def checked(self, actor: Actor, assignment: Assignment) -> Assignment:
        """So that a slip is refused before its message is taken."""
        self.enter(actor, assignment.project)
        self.agent(assignment.agent)
        kind = assignment.kind and known_kind(assignment.kind)
        return replace(assignment, kind=kind, paths=tuple(map(well_formed, assignment.paths)))

    def of(self, conversation: Conversation) -> str:
        return self._binding(conversation.address) or conversation.project

    async def choose(
        self, actor: Actor, address: Address, project: str | None = None, agent: str | None = None
    ) -> None:
        """For a conversation. None leaves a choice as it is, and an empty name clears it."""
        if actor.group:
            actor.require_owner("change a group's project or agent")
        if project is not None and (bound := self._binding(address)) not in ("", project):
            raise Conflict(
                f"This chat is bound to {bound}. Change projects.{bound}.chats for that."
            )
        if entered := self.enter(actor, project or "").project:
            (await self._library.project(entered)).require_folder()
        agent = agent and self.agent(agent).name
        await self._db.write(conversations.choose, address, project, agent, self._clock())

    async def choose_for_terminal(self, actor: Actor, conversation: str, agent: str | None) -> None:
        actor.require_owner("use the terminal")
        address = Address("terminal", conversation[:200])
        await self.choose(actor, address, actor.project or None, agent)

    def _binding(self, address: Address) -> str:
        return self._bound.get(f"{address.channel}:{address.chat}", "")
