"""Trying routing out, and teaching and steering it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from aidaemon.core.assignments import Signals
from aidaemon.core.errors import InvalidInput, NotFound, TooLarge
from aidaemon.core.people import Actor
from aidaemon.core.text import counted, well_formed
from aidaemon.core.trace import SkillChoice
from aidaemon.core.turns import MAX_MESSAGE_CHARS
from aidaemon.engine.projects import Projects
from aidaemon.projects.kinds import kind_of
from aidaemon.routing.candidates import Query
from aidaemon.routing.examples import Examples
from aidaemon.routing.router import Router
from aidaemon.routing.search.engine import Search
from aidaemon.routing.search.results import Hit
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill
from aidaemon.store import conversations
from aidaemon.store.database import Database

MAX_PINNED = 10


@dataclass(frozen=True)
class ExampleRow:
    id: int
    skill: str
    cause: str
    text: str


@dataclass(frozen=True)
class Score:
    name: str
    score: float
    reason: str


@dataclass(frozen=True)
class Route:
    ranking: list[Score]
    # Those that would go to confirmation.
    candidates: list[Score]
    unconfirmed: Sequence[SkillChoice]
    notes: Sequence[str]
    search: str


@dataclass(frozen=True)
class Routing:
    db: Database
    library: Library
    router: Router
    search: Search
    examples: Examples
    projects: Projects

    async def route(
        self,
        actor: Actor,
        text: str,
        limit: int = 20,
        agent: str = "",
        kind: str = "",
        paths: Sequence[str] = (),
    ) -> Route:
        """What routing would do with a first message, and why."""
        if len(text) > MAX_MESSAGE_CHARS:
            raise TooLarge(f"A message takes up to {MAX_MESSAGE_CHARS:,} characters.")
        text, profile = well_formed(text), self.projects.agent(agent)
        its_kind, files, most = kind_of(text, kind), list(map(well_formed, paths)), None
        stacks: tuple[str, ...] = ()
        if actor.project:
            project = (await self.library.team_view(actor.project)).project
            project.require_folder()
            mentioned = await asyncio.to_thread(project.paths.mentioned, text)
            files = [*project.paths.given(files), *mentioned]
            stacks, most = project.stacks, project.settings.max_skills
        work = Signals(
            actor.project, profile.name, its_kind.name, its_kind.reason, stacks, (*files,)
        )
        catalog = await self._catalog(actor)
        query = Query(text, actor.scope, nameable=catalog, work=work, max_active=most)
        preview = await self.router.preview(query, catalog.narrowed(profile.skills), limit)
        ranking, candidates = _scores(preview.ranking), _scores(preview.candidates)
        return Route(ranking, candidates, preview.choices, preview.notes, self.search.describe())

    async def complete_index(self, actor: Actor) -> str:
        await self.search.complete()
        return self.search.describe()

    async def list_examples(self, actor: Actor, skill: str = "") -> list[ExampleRow]:
        catalog = await self._catalog(actor)
        only = catalog.get(skill).id if skill else None
        rows = []
        for example in await self.examples.of(actor.scope):
            known = catalog.find(example.skill_id)
            if only in (None, example.skill_id):
                name = known.name if known else "(removed)"
                rows.append(ExampleRow(example.id, name, example.cause, example.text))
        return rows

    async def forget_examples(self, actor: Actor, which: str) -> str:
        """One by its id, a skill's, or "all"."""
        gone = list(await self.examples.of(actor.scope))
        if which.removeprefix("#").isdecimal():
            gone = [example for example in gone if str(example.id) == which.removeprefix("#")]
        elif which.lower() != "all":
            skill_id = (await self._catalog(actor)).get(which).id
            gone = [example for example in gone if example.skill_id == skill_id]
        if not gone:
            raise NotFound("There is no such example. List the examples to see their ids.")
        await self.examples.forget(actor.scope, gone)
        return f"Forgot {counted(len(gone), 'example')}."

    async def steer(
        self,
        actor: Actor,
        conversation_id: int,
        name: str,
        state: Literal["pinned", "blocked"] | None,
    ) -> Skill:
        if actor.group:
            actor.require_owner("pin or block skills in a group")
        skill = (await self._catalog(actor)).get(name)
        pinned = (await self.db.read(conversations.get, conversation_id)).pinned
        if state == "pinned" and skill.status != "enabled":
            raise InvalidInput(f"{skill.name} is {skill.status}, so it can't be pinned.")
        if state == "pinned" and len({*pinned, skill.id}) > MAX_PINNED:
            raise InvalidInput(f"A conversation takes {MAX_PINNED} pinned skills. Unpin one.")
        await self.db.write(conversations.set_skill_state, conversation_id, skill.id, state)
        return skill

    async def _catalog(self, actor: Actor) -> Catalog:
        return (await self.library.catalog(actor.project)).seen_by(actor)


def _scores(hits: Sequence[Hit]) -> list[Score]:
    return [Score(hit.skill.name, round(hit.score, 2), hit.reason) for hit in hits]
