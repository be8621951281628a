"""Checks a watch. One transaction stores the new baseline and starts the run for a change."""

import asyncio
import logging
from dataclasses import dataclass, field, replace
from sqlite3 import Connection
from weakref import WeakValueDictionary

from aidaemon.core.channels import Outgoing
from aidaemon.core.disclosure import told
from aidaemon.core.errors import AidaemonError, Forbidden, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.shares import Places, on_behalf_of
from aidaemon.core.text import clip
from aidaemon.core.turns import Quote, Turn
from aidaemon.features.schedules import store
from aidaemon.features.schedules.lookup import require_idle
from aidaemon.features.schedules.starter import Starter
from aidaemon.features.schedules.store import Schedule
from aidaemon.features.schedules.watches import store as baselines
from aidaemon.features.schedules.watches.differences import MAX_CHANGE_CHARS
from aidaemon.features.schedules.watches.sources import Sources, name_of
from aidaemon.features.schedules.watches.store import Baseline
from aidaemon.store import conversations
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

FAILURES_BEFORE_TELLING = 3
_AT_ONCE = 8
_MAX_UNTOLD_CHARS = 2 * MAX_CHANGE_CHARS + 2000


@dataclass(frozen=True)
class Watcher:
    db: Database
    redactor: Redactor
    starter: Starter
    sources: Sources
    _places: Places = field(default_factory=lambda: Places(_AT_ONCE))
    # By schedule. Two checks against the same baseline would both find the same change.
    _locks: WeakValueDictionary[int, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def check_if_due(self, schedule_id: int) -> bool:
        async with self._locks.setdefault(schedule_id, asyncio.Lock()):
            schedule = await self.db.read(store.get, schedule_id)
            if not (schedule and schedule.checking) or schedule.paused or schedule.turn_id:
                return False
            try:
                found = await self._look(schedule)
            except AidaemonError as error:
                await self.db.write(self._failed, schedule, error)
            else:
                await self.db.write(self._store, schedule, *found)
        return False

    async def check_now(self, schedule: Schedule, asked_in: int) -> Turn | str:
        """The run that it started, or why there is none. A failure is raised, and not counted."""
        async with self._locks.setdefault(schedule.id, asyncio.Lock()):
            await self.db.read(require_idle, schedule)
            is_first = await self.db.read(baselines.get, schedule.id) is None
            turn = await self.db.write(self._store, schedule, *await self._look(schedule), asked_in)
        return turn or ("Took the baseline." if is_first else "Nothing has changed.")

    async def _look(self, schedule: Schedule) -> tuple[Actor, Baseline, str]:
        actor = await self.db.read(self.starter.require_maker, schedule)
        conversation = await self.db.read(conversations.get, schedule.conversation_id)
        with on_behalf_of(actor):
            async with self._places.taken():
                last = await self.db.read(baselines.get, schedule.id)
                now, change = await self.sources.look(schedule.watch, actor, conversation, last)
        return actor, now, self.redactor.known(change)

    def _store(
        self,
        db: Connection,
        old: Schedule,
        actor: Actor,
        now: Baseline,
        change: str,
        asked_in: int = 0,
    ) -> Turn | None:
        if not (schedule := _if_same(db, old)):
            return None
        last = baselines.get(db, schedule.id)
        changes = filter(None, [last.untold if last else "", change])
        now = replace(now, untold=clip("\n\nAnd after that:\n\n".join(changes), _MAX_UNTOLD_CHARS))
        if now != last:
            baselines.put(db, schedule.id, now)
        return self._finish(
            db, replace(schedule, failed_checks=0, check_problem=""), actor, asked_in
        )

    def _failed(self, db: Connection, old: Schedule, error: AidaemonError) -> None:
        if not (schedule := _if_same(db, old)):
            return
        if not (actor := self.starter.maker(db, schedule)):
            store.put(db, replace(schedule, checking=False))
            return
        problem = self.redactor.anything(told(actor, error, schedule.watch))
        log.warning("Schedule %d: its check failed (%s)", schedule.id, error.code)
        # Waiting would not mend these.
        lasting = isinstance(error, Forbidden | NotFound)
        count = max(schedule.failed_checks + 1, FAILURES_BEFORE_TELLING * lasting)
        if schedule.failed_checks < FAILURES_BEFORE_TELLING <= count:
            text = (
                f"The watch {schedule.name} can't be checked. {problem}\n\n"
                "I keep trying, and won't say this again while it lasts."
            )
            self.starter.tell(db, schedule, Outgoing(text, failed=True))
        self._finish(db, replace(schedule, failed_checks=count, check_problem=problem), actor)

    def _finish(
        self, db: Connection, schedule: Schedule, actor: Actor, asked_in: int = 0
    ) -> Turn | None:
        """A change stays untold until a run has answered, so one that failed gets another."""
        baseline, turn = baselines.get(db, schedule.id), None
        if baseline and baseline.untold and (asked_in or not schedule.paused):
            quote = Quote(baseline.untold, name_of(schedule.watch), by_stranger=True)
            message = replace(self.starter.message(db, schedule, actor, asked_in), quote=quote)
            turn = self.starter.inbox.submit(db, message)
            schedule = schedule.running(turn)
        store.put(db, replace(schedule, checking=False))
        return turn


def _if_same(db: Connection, old: Schedule) -> Schedule | None:
    """As it is now, unless it was deleted or set on something else during the check."""
    now = store.get(db, old.id)
    return now if now and now.watch == old.watch else None
