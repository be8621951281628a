"""Settles where a turn works, and asks routing for its skills. The answer goes in the trace."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from aidaemon.core.clock import Stopwatch
from aidaemon.core.errors import Conflict
from aidaemon.core.folder import Folder
from aidaemon.core.turns import Turn
from aidaemon.engine.agent.history import MAX_TURNS
from aidaemon.engine.origins import Origins
from aidaemon.engine.projects import Projects
from aidaemon.engine.recall import Stored, recall
from aidaemon.engine.workplace import Workplace, workplace_of
from aidaemon.projects.reading import Reading
from aidaemon.routing.candidates import Query
from aidaemon.routing.followups import Exchange
from aidaemon.routing.router import Router
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill
from aidaemon.store import conversations, history
from aidaemon.store.database import Database


@dataclass(frozen=True)
class Selector:
    db: Database
    library: Library
    projects: Projects
    router: Router
    origins: Origins

    async def place(self, turn: Turn) -> tuple[Stored, Workplace]:
        """A history that holds a project's text goes to no other project, and to no outsider."""
        stored = await self.db.read(recall, turn, self.origins)
        here = await workplace_of(turn, stored.conversation, self.projects, self.library)
        now, held = here.actor.project, stored.conversation.held_project
        if now == held or (not now and self.projects.admits(here.actor, held)):
            return stored, here
        await self.db.write(conversations.hold_project, stored.conversation, now, turn.seq)
        if held:
            turn.trace.note("The conversation started afresh, since its project changed.")
        return await self.db.read(recall, turn, self.origins), here

    async def first(
        self,
        turn: Turn,
        stored: Stored,
        here: Workplace,
        workspace: Folder,
        reading: Reading | None,
    ) -> None:
        stopwatch, conversation, trace = Stopwatch(), stored.conversation, turn.trace
        message, exactly = turn.message, turn.message.assignment.skills
        touched: list[str] = []
        if here.project and stored.said:
            touched = await self.db.read(history.touched, conversation, MAX_TURNS)
        trace.work = await here.signals(turn, stored.said, touched, workspace)
        last = stored.past[-1] if stored.past and not self.origins.of(message).apart else None
        query = Query(
            text=message.own_words,
            scope=message.actor.scope,
            previous=Exchange(last[0].content, last[-1].content) if last else None,
            carried=conversation.active_skills,
            chosen=conversation.next_skills,
            pinned=conversation.pinned,
            blocked=conversation.blocked,
            nameable=here.nameable,
            work=trace.work,
            exactly=None if exactly is None else _named(exactly, here),
            max_active=here.project.settings.max_skills if here.project else None,
            room=(lambda active: reading.room_for_skills(standards_of(active)))
            if reading
            else None,
        )
        selection = await self.router.select(query, here.catalog)
        trace.skills = selection.choices
        trace.notes += selection.notes
        trace.confirmation = selection.confirmation.outcome
        if selection.confirmation.call:
            trace.model_calls.append(selection.confirmation.call)
        trace.routing_ms = stopwatch.ms

    async def again(self, turn: Turn, stored: Stored, here: Workplace, reading: Reading) -> None:
        trace = turn.trace
        assert trace.work
        assert here.project
        paths = tuple(dict.fromkeys([*trace.work.paths, *trace.touched]))
        trace.work = replace(trace.work, paths=paths)
        query = Query(
            text="",
            blocked=stored.conversation.blocked,
            nameable=here.nameable,
            work=trace.work,
            max_active=here.project.settings.max_skills,
            room=lambda active: reading.room_for_skills(standards_of(active)),
        )
        had = {choice.id: choice for choice in trace.active_skills}
        held = [choice for choice in had.values() if choice.id not in trace.displaced]
        choices = await self.router.reselect(query, here.catalog, held)
        now = {choice.id for choice in choices if choice.outcome == "active"}
        # Those that gave way stay active in the trace, since the agent did work by them.
        trace.displaced = [s.id for s in had.values() if s.id not in now and s.cause != "loaded"]
        for name in (had[one].name for one in trace.displaced):
            trace.note(f"{name} left the prompt when the files touched brought a closer match.")
        merged = {choice.id: choice for choice in choices}
        merged |= {choice.id: choice for choice in trace.skills if choice.id not in merged}
        trace.skills = list((merged | had).values())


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


def standards_of(active: Iterable[Skill]) -> list[str]:
    return [pattern for skill in active for pattern in skill.header.standards]
