"""Trying routing out, and seeing what it has learnt."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from aidaemon.core.assignments import Signals
from aidaemon.core.clock import Clock
from aidaemon.core.errors import NotFound, TooLarge
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted, well_formed
from aidaemon.core.trace import SkillChoice, Trace
from aidaemon.core.turns import MAX_MESSAGE_CHARS, Address, Incoming, Turn
from aidaemon.engine.briefer import Briefer
from aidaemon.engine.projects import Projects
from aidaemon.features.steering import store
from aidaemon.llm.models import Models
from aidaemon.routing.candidates import Query
from aidaemon.routing.examples import Examples
from aidaemon.routing.router import Router
from aidaemon.routing.search.engine import Search
from aidaemon.routing.search.results import Hit
from aidaemon.skills.kinds import kind_of
from aidaemon.skills.library import Library
from aidaemon.store import conversations
from aidaemon.store.database import Database
from aidaemon.ui.findings import Finding

_RECENT_TURNS = 1000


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
            project = await self.library.project(actor.project)
            project.require_folder()
            mentioned = await asyncio.to_thread(project.paths.mentioned, text)
            files = [*project.paths.given(files), *mentioned]
            stacks, most = project.stacks, project.settings.max_skills
        work = Signals(
            actor.project, profile.name, its_kind.name, its_kind.reason, stacks, (*files,)
        )
        catalog = await self.library.seen_by(actor)
        query = Query(text, actor.scope, nameable=catalog, work=work, max_active=most)
        preview = await self.router.preview(query, catalog.narrowed(profile.skills), limit)
        ranking, candidates = _scores(preview.ranking), _scores(preview.candidates)
        return Route(ranking, candidates, preview.choices, preview.notes, self.search.describe())

    async def complete_index(self, actor: Actor) -> str:
        await self.search.complete()
        return self.search.describe()

    async def list_examples(self, actor: Actor, skill: str = "") -> list[ExampleRow]:
        catalog = await self.library.seen_by(actor)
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
            skill_id = (await self.library.seen_by(actor)).get(which).id
            gone = [example for example in gone if example.skill_id == skill_id]
        if not gone:
            raise NotFound("There is no such example. List the examples to see their ids.")
        await self.examples.forget(actor.scope, gone)
        return f"Forgot {counted(len(gone), 'example')}."

    async def check(self) -> AsyncIterator[Finding]:
        """For `doctor`."""
        outcomes = await self.db.read(store.confirmations, _RECENT_TURNS)
        calls, late = sum(outcomes.values()), outcomes.get("timeout", 0)
        said = f"confirmation timed out in {late:,} of the last {counted(calls, 'call')}"
        if late * 10 > calls:
            fix = "Choose a faster provider.models.fast, or raise skills.confirm_timeout_secs."
            yield Finding("routing", "warning", f"{said}. {fix}")
        elif calls:
            yield Finding("routing", "ok", said)


@dataclass(frozen=True)
class Prompts:
    db: Database
    clock: Clock
    briefer: Briefer
    models: Models
    redactor: Redactor

    async def first(self, actor: Actor, text: str, choices: Sequence[SkillChoice]) -> str:
        """Built as for a real first message, whose routing is done. The turn is never stored."""
        actor.require_owner("see the system prompt")
        address, now = Address("console", ""), self.clock()
        conversation_id = await self.db.write(conversations.ensure, address, now)
        message, trace = Incoming(address, actor, text), Trace(list(choices), routing_ms=0)
        brief = await self.briefer.brief(Turn(0, "", conversation_id, message, now, trace=trace))
        return self.redactor.known(brief.prompt.render(self.models.window_chars))


def _scores(hits: Sequence[Hit]) -> list[Score]:
    return [Score(hit.skill.name, round(hit.score, 2), hit.reason) for hit in hits]
