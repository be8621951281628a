"""Seeing what is being learnt, promoting it, and keeping or undoing the result."""

import asyncio
import fcntl
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.core.errors import AidaemonError, Conflict, NotFound
from aidaemon.core.people import OWNER, PRIVATE, Actor
from aidaemon.core.secrets import Redactor
from aidaemon.engine.delivery import Delivery
from aidaemon.features.learning.candidates import Candidates
from aidaemon.features.learning.checks import Checks
from aidaemon.features.learning.drafting import MAX_EXAMPLES, Drafter
from aidaemon.features.learning.mining import mine
from aidaemon.features.learning.placing import Placing, id_of, teach
from aidaemon.features.learning.probation import Probation, Record
from aidaemon.features.learning.promotion import Promotion, Task, of_conversation
from aidaemon.features.learning.standing import lacks, lesson_of
from aidaemon.features.learning.store import lessons, runs
from aidaemon.features.learning.store.lessons import Lesson
from aidaemon.llm.models import Models
from aidaemon.routing.examples import Examples
from aidaemon.routing.router import Router
from aidaemon.skills.library import Library
from aidaemon.skills.skill import slugify
from aidaemon.store import conversations, notes
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

_LAST_RUN = "promotion/last-run"
_WENT_LIVE = ("probation", "kept", "disabled", "undone")


@dataclass(frozen=True)
class ProcedureRow:
    scope: str
    title: str
    tools: tuple[str, ...]
    successes: int
    failures: int
    # Turns that ended in a question which nobody has answered.
    open: int
    success_rate: float
    last_seen: float
    # "counting", "ready", or the state of its lesson.
    status: str
    lacks: list[str]
    skill: str
    note: str


@dataclass(frozen=True)
class Outcome:
    scope: str
    # What the person said, in one of the turns behind it.
    title: str
    # "would draft" in a dry run, "failed", or the state of the lesson.
    status: str
    skill: str
    candidate: int | None
    note: str


@dataclass(frozen=True)
class Overview:
    mode: str
    # Before the first run, the daemon's first start stands for it.
    last_run: float | None
    next_run: float | None
    probation: list[Record]


class Learning:
    def __init__(
        self,
        config: Config,
        db: Database,
        clock: Clock,
        library: Library,
        models: Models,
        router: Router,
        examples: Examples,
        candidates: Candidates,
        delivery: Delivery,
    ) -> None:
        self._db = db
        self._library = library
        self._started_at = clock()
        self._settings = settings = config.settings.skills.promotion
        self._clock = clock
        self._lock_file = config.state_dir / "promotion.lock"
        self._examples = examples
        redactor = Redactor(config.secrets)
        checks = Checks(db, router, redactor)
        placing = Placing(
            db, library, checks, examples, candidates.propose, settings, clock, delivery
        )
        drafter = Drafter(db.path, models, redactor)
        self._promotion = Promotion(db, library, drafter, placing, settings)
        self._probation = Probation(db, library, examples, settings, delivery)

    @property
    def is_on(self) -> bool:
        return self._library.enabled and self._settings.mode != "off"

    async def procedures(self, actor: Actor) -> list[ProcedureRow]:
        found, known = await mine(self._db, self._clock()), await self._db.read(lessons.listed)
        rows = []
        for procedure in (p for p in found.procedures if actor.may_read(p.scope)):
            lesson = lesson_of(procedure, known)
            decided = lesson if lesson and lesson.state != "undrafted" else None
            lacking = [] if decided else lacks(procedure, lesson, self._settings)
            rows.append(
                ProcedureRow(
                    scope=procedure.scope,
                    title=procedure.title,
                    tools=procedure.tools,
                    successes=len(procedure.successes),
                    failures=len(procedure.failures),
                    open=len(procedure.open),
                    success_rate=round(procedure.rate, 3),
                    last_seen=procedure.last_at,
                    status=decided.state if decided else "counting" if lacking else "ready",
                    lacks=lacking,
                    skill=decided.skill if decided else "",
                    note=lesson.reason if lesson else "",
                )
            )
        return rows

    async def overview(self, actor: Actor) -> Overview:
        last, catalog = await self._last_run(), await self._library.catalog()
        due = last + self._settings.interval_hours * 3600 if last and self.is_on else None
        watched = [
            await self._probation.record(lesson)
            for lesson in await self._db.read(lessons.listed)
            if lesson.state == "probation" and _manages(actor, lesson.scope)
            if catalog.find(lesson.skill)
        ]
        return Overview(self._settings.mode, last, due, watched)

    async def promote_if_due(self) -> None:
        """The stored last run says when the next is due: a timer would start over at a restart."""
        now, last = self._clock(), await self._last_run()
        # Counting starts with the first daemon, and again if the clock was set back.
        if last is None or last > now:
            await self._note_run(min(now, self._started_at) if last is None else now)
        elif now >= last + self._settings.interval_hours * 3600:
            try:
                await self.promote(OWNER)
            except Exception as error:  # Left unnoted, the run would be paid for again and again.
                log.error(
                    "Promotion failed: %s", error, exc_info=not isinstance(error, AidaemonError)
                )
                await self._note_run(self._clock())

    async def _note_run(self, at: float) -> None:
        await self._db.write(notes.put, _LAST_RUN, str(at))

    async def promote(self, actor: Actor, dry_run: bool = False) -> list[Outcome]:
        """A dry run changes nothing and calls no model."""
        actor.require_owner("promote procedures")
        async with self._alone():
            done = [
                _outcome(ended)
                for lesson in await self._db.read(lessons.listed)
                if lesson.state == "probation"
                and (ended := await self._probation.review(lesson, dry_run))
            ]
            for task in await self._promotion.plan(await mine(self._db, self._clock())):
                if dry_run:
                    done.append(_outcome(task.lesson, "would draft"))
                else:
                    done.append(_outcome(await self._promotion.carry_out(task)))
            if not dry_run:
                await self._note_run(self._clock())
        return [_as_seen(actor, one) for one in done if _manages(actor, one.scope)]

    async def learn(self, actor: Actor, conversation_id: int) -> Lesson:
        """Draft from a conversation's latest turns, whatever the counts."""
        actor.require_name("learnt")
        async with self._alone():
            start = (await self._db.read(conversations.get, conversation_id)).history_after
            past = await self._db.read(
                runs.of_conversation, conversation_id, actor.person, start, MAX_EXAMPLES
            )
            lesson = of_conversation([run for run in past if run.scope == actor.scope])
            for other in await self._db.read(lessons.listed):
                stands = other.state in ("waiting", "accepted", "probation", "kept")
                if stands and other.kind != "correction" and lesson.turns[-1] in other.turns:
                    raise Conflict(f"This has been learnt already: {other.skill} is {other.state}.")
            return await self._promotion.carry_out(Task(lesson))

    async def keep(self, actor: Actor, which: str) -> str:
        lesson = await self._gone_live(actor, which)
        if lesson.state == "disabled":
            actor.require_owner("bring back a skill that kept failing")
        return await self._probation.keep(lesson)

    async def undo(self, actor: Actor, which: str) -> str:
        lesson = await self._gone_live(actor, which)
        skill = (await self._library.catalog()).find(lesson.skill)
        if skill and skill.scope != actor.scope:
            actor.require_owner("remove a skill that others use")
        return await self._probation.undo(lesson)

    async def teach_accepted(self, candidate_id: int) -> None:
        """Routing gets the requests behind an accepted draft, as for one on probation."""
        for lesson in await self._db.read(lessons.listed):
            if lesson.candidate == candidate_id and lesson.kind != "correction":
                await teach(self._examples, lesson)

    async def evidence_for(self, actor: Actor, skill_id: str) -> list[str]:
        """The requests that a skill was learnt from."""
        return [
            request
            for lesson in await self._db.read(lessons.listed)
            if lesson.kind != "correction" and id_of(lesson) == skill_id
            if lesson.state in ("accepted", *_WENT_LIVE) and actor.may_read(lesson.scope)
            for request in lesson.requests
        ]

    async def _gone_live(self, actor: Actor, which: str) -> Lesson:
        """By the skill's name or, since a button has no room for one, the lesson's id."""
        for lesson in await self._db.read(lessons.listed):
            named = slugify(which) in (str(lesson.id), lesson.skill)
            if named and lesson.state in _WENT_LIVE and _manages(actor, lesson.scope):
                skill = (await self._library.catalog()).find(lesson.skill)
                if lesson.state == "undone" and not (skill and skill.scope == lesson.scope):
                    raise Conflict(f"{lesson.skill} was undone. `skills rollback` brings it back.")
                return lesson
        raise NotFound("There is no such learnt skill. Only those can be kept or undone.")

    async def _last_run(self) -> float | None:
        stored = await self._db.read(notes.get, _LAST_RUN)
        return float(stored) if stored else None

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """A lock on a file, since two commands may run at once while no daemon does."""
        if not self.is_on:
            raise Conflict('Learning is off. Turn on [skills], with promotion.mode = "auto".')
        with self._lock_file.open("w") as file:
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    await asyncio.sleep(0.1)
            yield


def _manages(actor: Actor, scope: str) -> bool:
    """An owner decides on everyone's skills, without reading the words behind them."""
    return scope == actor.scope or actor.is_owner_in_private


def _as_seen(actor: Actor, outcome: Outcome) -> Outcome:
    if actor.may_read(outcome.scope):
        return outcome
    # What a check found quotes the person too.
    note = f"It is candidate #{outcome.candidate}." if outcome.candidate else outcome.note
    return replace(outcome, title=PRIVATE, note=note)


def _outcome(lesson: Lesson, status: str = "") -> Outcome:
    status = status or ("failed" if lesson.state in ("undrafted", "drafted") else lesson.state)
    title, note = lesson.requests[-1], lesson.reason
    return Outcome(lesson.scope, title, status, lesson.skill, lesson.candidate, note)
