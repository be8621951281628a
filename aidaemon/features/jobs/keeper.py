"""Holds the background jobs that run: starts each, stores its output, and records its end."""

import asyncio
import logging
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from sqlite3 import Connection

from aidaemon.core.clock import DAY, Clock
from aidaemon.core.disclosure import told
from aidaemon.core.errors import AidaemonError, StorageError
from aidaemon.core.marks import inherited
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.tools import ToolContext
from aidaemon.core.turns import Address
from aidaemon.features.jobs import store
from aidaemon.features.jobs.job import BackgroundJob, Status
from aidaemon.features.jobs.log import Log
from aidaemon.features.jobs.news import News
from aidaemon.features.jobs.rules import Rules
from aidaemon.store.database import Database

logger = logging.getLogger(__name__)

TIDY_SECS = 60
# How long its turn waits, to see whether a job dies at once.
FIRST_SECS = 0.8
_STORE_SECS = 5
_KEPT_DAYS = 7
_RESTARTED = "The daemon was restarted, which ended these background jobs. None is started again."
_BY_AN_OWNER = "An owner stopped this background job."


@dataclass(frozen=True)
class Ending:
    exit_code: int | None
    # A sentence, if it did not end by itself.
    cause: str = ""
    # For the model.
    notes: Sequence[str] = ()


Work = Callable[[Log], Awaitable[Ending]]


@dataclass
class _Live:
    log: Log
    # The turn that starts it is still watching, and will itself tell of an end.
    watched: bool = True
    # Set if its end was recorded while that was so.
    early: Ending | None = None
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    stopped_by: Actor | None = None
    id: int = 0
    task: asyncio.Task[None] = field(init=False)


class Keeper:
    def __init__(
        self, db: Database, clock: Clock, redactor: Redactor, rules: Rules, news: News
    ) -> None:
        self._db, self._clock, self._redactor = db, clock, redactor
        self._rules, self._news = rules, news
        self._run = uuid.uuid4().hex
        self._live: list[_Live] = []
        self._closing = False

    async def check(self, context: ToolContext) -> None:
        """Raises unless this turn may start one."""
        await self._db.read(self._rules.check, context, self._run)

    async def start(
        self, context: ToolContext, command: str, work: Work
    ) -> tuple[BackgroundJob, Ending | None]:
        """With an ending, it is over already and no turn will follow."""
        self._live.append(live := _Live(Log(self._redactor)))
        live.task = asyncio.create_task(self._keep(live, context, command, work))
        live.task.add_done_callback(lambda _: self._live.remove(live))
        begun = asyncio.create_task(live.log.begun.wait())
        try:
            await asyncio.wait([live.task, begun], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([live.task], timeout=FIRST_SECS)
        except asyncio.CancelledError:
            # Nobody has been told of it.
            live.stop.set()
            raise
        finally:
            begun.cancel()
            live.watched = False
        if live.early or live.task.done():
            await asyncio.shield(live.task)
        job = await self.get(live.id)
        assert job
        return job, live.early

    async def get(self, job_id: int) -> BackgroundJob | None:
        """With all that it has printed so far."""
        if live := self._find(job_id):
            await self._store(live)
        job = await self._db.read(store.get, job_id)
        return job and self._as_it_is(job)

    async def everyones(self) -> list[BackgroundJob]:
        return [*map(self._as_it_is, await self._db.read(store.everyones))]

    async def stop(self, job_id: int, by: Actor | None) -> None:
        """Returns once its processes are gone, and that is recorded."""
        if live := self._find(job_id):
            live.stopped_by = by
            live.stop.set()
            await asyncio.wait([live.task])

    async def tidy(self) -> None:
        """Also at each start, when it finds what the last run left."""
        jobs, before = await self._db.read(store.everyones), self._clock() - _KEPT_DAYS * DAY
        if any(map(self._is_lost, jobs)):
            await self._db.write(self._tell_of_lost)
        if any(job.ended_at and job.ended_at < before for job in jobs):
            await self._db.write(store.prune, before)
        for job in jobs:
            if self._find(job.id) and not await self._db.read(self._news.starter, job):
                await self.stop(job.id, None)

    def after_restore(self, db: Connection) -> Iterator[tuple[Address, str]]:
        for job in store.running(db):
            store.end(db, job.id, self._clock(), "interrupted")
            line = f"Job {job.id}, {job.title}, was running then. It is not running now."
            yield self._news.heard_at(db, job), line

    async def close(self) -> None:
        """Their rows stay as they are, so a stop and a crash are told of in the same way."""
        self._closing = True
        for live in self._live:
            live.stop.set()
        if self._live:
            await asyncio.wait([live.task for live in self._live])

    async def _keep(self, live: _Live, context: ToolContext, command: str, work: Work) -> None:
        live.id = await self._db.write(self._add, context, self._redactor.known(command))
        working = asyncio.create_task(self._attempt(work, live.log, context.actor))
        stop = asyncio.create_task(live.stop.wait())
        try:
            while not (working.done() or stop.done()):
                await self._store(live)
                await asyncio.wait(
                    [working, stop], timeout=_STORE_SECS, return_when=asyncio.FIRST_COMPLETED
                )
        finally:
            stop.cancel()
            working.cancel()
            await asyncio.wait([working])
        live.log.add("", last=True)
        ending = None if working.cancelled() else working.result()
        if self._closing and not ending:
            await self._store(live)
            return
        live.early = ending if live.watched else None
        recorded = asyncio.create_task(self._db.insist(self._end, live, live.log.take(), ending))
        # A full disk must not hold up a shutdown for good.
        while not (await asyncio.wait([recorded], timeout=_STORE_SECS))[0] and not self._closing:
            pass
        if not recorded.cancel():
            recorded.result()

    async def _attempt(self, work: Work, log: Log, actor: Actor) -> Ending:
        try:
            return await work(log)
        except AidaemonError as error:
            return Ending(None, self._redactor.anything(told(actor, error)))
        except Exception:  # Its end must be recorded even when the fault is ours.
            logger.exception("A background job failed")
            return Ending(None, "That was because of a bug. The daemon's log has details.")

    async def _store(self, live: _Live) -> None:
        log = live.log
        if text := log.take():
            # On a full disk the log has a gap, and the job goes on.
            with suppress(StorageError):
                await self._db.write(store.append, live.id, text, log.printed, log.mark)

    def _add(self, db: Connection, context: ToolContext, command: str) -> int:
        actor, chain = context.actor, self._rules.check(db, context, self._run)
        job = BackgroundJob(
            *(0, context.conversation_id, actor.scope, actor.person, actor.project),
            *(context.turn_id, chain, self._run, command),
            prompted=inherited(context.untrusted_sources),
            started_at=self._clock(),
        )
        return store.add(db, job)

    def _end(self, db: Connection, live: _Live, rest: str, ending: Ending | None) -> None:
        """With no ending, it was stopped."""
        store.append(db, live.id, rest, live.log.printed, live.log.mark)
        now, by = self._clock(), live.stopped_by
        if ending is None:
            job = store.end(db, live.id, now, "stopped")
            if job and by and by.person != job.person:
                self._news.notice(db, [job], _BY_AN_OWNER)
            return
        status: Status = "failed" if ending.exit_code != 0 or ending.cause else "done"
        job = store.end(db, live.id, now, status, ending.exit_code, ending.cause)
        if job and not live.early:
            self._news.ended(db, job, [*map(self._redactor.known, ending.notes)], now)

    def _tell_of_lost(self, db: Connection) -> None:
        lost = defaultdict(list)
        for job in filter(self._is_lost, store.running(db)):
            store.end(db, job.id, self._clock(), "interrupted")
            lost[job.conversation_id, job.person].append(job)
        for jobs in lost.values():
            self._news.notice(db, jobs, _RESTARTED)

    def _is_lost(self, job: BackgroundJob) -> bool:
        return job.status == "running" and job.run != self._run

    def _as_it_is(self, job: BackgroundJob) -> BackgroundJob:
        status = "interrupted" if self._is_lost(job) else job.status
        return replace(job, status=status, log=self._redactor.known(job.log))

    def _find(self, job_id: int) -> _Live | None:
        return next((live for live in self._live if live.id == job_id), None)
