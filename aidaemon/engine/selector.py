"""Asks routing for a turn's skills. The answer goes in the trace."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from aidaemon.core.assignments import Signals
from aidaemon.core.clock import Stopwatch
from aidaemon.core.errors import Conflict
from aidaemon.core.trace import Trace
from aidaemon.core.turns import Turn
from aidaemon.engine.agent.history import MAX_TURNS
from aidaemon.engine.agents import DEFAULT_AGENT
from aidaemon.engine.turn_state import TurnState
from aidaemon.engine.workplace import Workplace
from aidaemon.routing.candidates import Query
from aidaemon.routing.followups import has_topic
from aidaemon.routing.router import Router
from aidaemon.routing.scope import scoped_by_agent
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.kinds import Kind, kind_of
from aidaemon.skills.project.paths import MAX_PATHS, Paths
from aidaemon.skills.skill import Skill
from aidaemon.store import history
from aidaemon.store.database import Database


@dataclass(frozen=True)
class Selector:
    db: Database
    router: Router

    async def select(
        self, turn: Turn, state: TurnState, here: Workplace, room: Callable[[Sequence[Skill]], int]
    ) -> None:
        """A turn that goes on keeps its skills, unless the files it touched call for others."""
        most = here.project.settings.max_skills if here.project else None
        blocked = state.conversation.blocked
        limits = Query("", blocked=blocked, nameable=here.nameable, max_active=most, room=room)
        if turn.trace.routing_ms is None:
            await self._first(turn, state, here, limits)
        elif here.project and has_new_files(turn):
            await self._again(turn.trace, here, limits)

    async def _first(self, turn: Turn, state: TurnState, here: Workplace, limits: Query) -> None:
        stopwatch, conversation, trace = Stopwatch(), state.conversation, turn.trace
        message, exactly = turn.message, turn.message.assignment.skills
        trace.work = await self._signals(turn, state, here)
        query = replace(
            limits,
            text=message.own_words,
            scope=message.actor.scope,
            previous=None if state.apart else state.previous,
            carried=conversation.active_skills,
            chosen=conversation.next_skills,
            pinned=conversation.pinned,
            work=trace.work,
            exactly=None if exactly is None else _named(exactly, here),
        )
        selection = await self.router.select(query, here.catalog)
        trace.skills = selection.choices
        trace.notes += selection.notes
        trace.confirmation = selection.confirmation.outcome
        if selection.confirmation.call:
            trace.model_calls.append(selection.confirmation.call)
        trace.routing_ms = stopwatch.ms

    async def _again(self, trace: Trace, here: Workplace, limits: Query) -> None:
        assert trace.work
        paths = tuple(dict.fromkeys([*trace.work.paths, *trace.touched]))
        trace.work = replace(trace.work, paths=paths)
        had = {choice.id: choice for choice in trace.active_skills}
        held = [choice for choice in had.values() if choice.id not in trace.displaced]
        choices = await self.router.reselect(replace(limits, work=trace.work), here.catalog, held)
        now = {choice.id for choice in choices if choice.outcome == "active"}
        # Those that gave way stay active in the trace, since the agent did work by them.
        trace.displaced = [s.id for s in had.values() if s.id not in now and s.cause != "loaded"]
        for name in (had[one].name for one in trace.displaced):
            trace.note(f"{name} left the prompt when the files touched brought a closer match.")
        merged = {choice.id: choice for choice in choices}
        merged |= {choice.id: choice for choice in trace.skills if choice.id not in merged}
        trace.skills = list((merged | had).values())

    async def _signals(self, turn: Turn, state: TurnState, here: Workplace) -> Signals | None:
        """None for a plain message, which then pays nothing for any of this."""
        message, project, agent = turn.message, here.project, here.agent.name
        chosen, scoped = message.assignment, here.catalog.derived(scoped_by_agent)
        if agent == DEFAULT_AGENT and not (agent in scoped or project or chosen.kind):
            return None
        # "Yes, go on" is about what was asked before it.
        text = next(filter(has_topic, (message.text, *reversed(state.said))), message.text)
        text = text if text is message.text else f"{text}\n{message.text}"
        reason = chosen.kind_reason
        kind = Kind(chosen.kind, reason) if reason else kind_of(text, chosen.kind)
        paths = project.paths if project else Paths(here.workspace.root)
        files = paths.given(chosen.paths) + await asyncio.to_thread(paths.mentioned, text)
        if project and state.said:
            files += await self.db.read(history.touched, state.conversation, MAX_TURNS)
        stacks, about = project.stacks if project else (), tuple(dict.fromkeys(files))[:MAX_PATHS]
        return Signals(here.actor.project, agent, kind.name, kind.reason, stacks, about)


def has_new_files(turn: Turn) -> bool:
    trace = turn.trace
    if trace.work is None or turn.message.assignment.skills is not None:
        return False
    return not set(trace.touched).issubset(trace.work.paths)


def usable(catalog: Catalog, ids: Sequence[str]) -> list[Skill]:
    return list(filter(None, map(catalog.find_enabled, ids)))


def _named(names: Sequence[str], here: Workplace) -> list[Skill]:
    for name in names:
        if not here.nameable.find_enabled(name):
            raise Conflict(f"This step needs the skill {name}, which is gone or off. Restore it.")
    return usable(here.nameable, names)
