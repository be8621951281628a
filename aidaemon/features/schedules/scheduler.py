"""Turns each due schedule into an inbox row, in the transaction that moves the schedule on."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.core.channels import Outgoing
from aidaemon.core.clock import Clock
from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line
from aidaemon.core.turns import Address
from aidaemon.engine.jobs import Workers
from aidaemon.features.schedules import grants, store
from aidaemon.features.schedules.operations import Schedules
from aidaemon.features.schedules.starter import Starter
from aidaemon.features.schedules.store import SET_BACK_SECS, Schedule
from aidaemon.features.schedules.timing import Once, local
from aidaemon.store import conversations, private_chats, turns
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

TICK_SECS = 1
GRACE_SECS = 60
MAX_FAILURES = 3
# For a one-off, which has no next run to fall back on.
RETRY_SECS = (60, 900)


@dataclass(frozen=True)
class Scheduler:
    db: Database
    clock: Clock
    schedules: Schedules
    starter: Starter
    checks: Workers[int]

    async def tick(self) -> None:
        """It only reads, unless there is something to do."""
        waiting = await self.db.read(store.needing_attention, self.clock())
        await asyncio.gather(*(self.db.write(self._step, one) for one in waiting))
        for schedule_id in await self.db.read(store.to_check):
            self.checks.wake(schedule_id)

    def hand_over(self, db: Connection, account: str, person: str) -> None:
        """A linked account takes over what its person made on an account which is gone."""
        known = self.starter.access.accounts(db)
        for old in store.in_scope(db, f"person:{person}"):
            if old.account and old.account not in known:
                here = conversations.ensure(db, private_chats.address_of(db, account), self.clock())
                store.put(db, replace(old, account=account, conversation_id=here))

    def skip_runs(self, db: Connection) -> Iterator[tuple[Address, str]]:
        """After a restore: those that may have been made since the backup."""
        now = self.clock()
        for schedule in store.everyones(db):
            due = schedule.turn_id or schedule.next_at <= now
            if schedule.verbatim or schedule.paused or not due:
                continue
            next_at = None
            with suppress(InvalidInput):
                next_at = self.schedules.timing(schedule).after(now)
            note = "Skipped a run that may have been made since the backup."
            left = replace(schedule, turn_id=None, note=note, paused=next_at is None)
            store.put(db, replace(left, next_at=next_at or now, planned_at=now))
            again = f" `/schedules resume {schedule.id}` runs it." * left.paused
            yield (
                self.starter.heard_at(db, schedule),
                f"The schedule {schedule.name}: {note}{again}",
            )

    def _step(self, db: Connection, schedule_id: int) -> None:
        # Read again, since it may have been changed or deleted meanwhile.
        schedule = store.get(db, schedule_id)
        if schedule and schedule.turn_id:
            schedule = self._count_outcome(db, schedule, schedule.turn_id)
        # While a run is under way, those that fall due wait, and become one.
        if schedule and not (schedule.paused or schedule.turn_id):
            try:
                once = isinstance(self.schedules.timing(schedule), Once)
                schedule = (self._run_once if once else self._advance)(db, schedule)
            except InvalidInput as error:
                schedule = schedule and self._pause(db, replace(schedule, note=str(error)))
        if schedule:
            store.put(db, schedule)
        else:
            store.remove(db, schedule_id)
            grants.remove(db, schedule_id)

    def _count_outcome(self, db: Connection, schedule: Schedule, turn_id: str) -> Schedule | None:
        turn = turns.get(db, turn_id)
        if turn and turn.status in ("open", "waiting"):
            return schedule
        if turn is None or turn.trace.ending == "answered":
            note = "" if schedule.failures else schedule.note
            done = replace(schedule, turn_id=None, failures=0, note=note)
            return None if schedule.is_spent else done
        # An approval that nobody answers counts too: each run would pay for the question again.
        failures = schedule.failures + 1
        runs = "run" if failures == 1 else f"{failures} runs"
        cause = turn.reply.partition("\n\nNote: ")[0].rpartition("\n\n")[2]
        note = f"The last {runs} failed: {one_line(cause, 300)}"
        schedule = replace(schedule, turn_id=None, failures=failures, note=note)
        goes_on = failures < MAX_FAILURES
        if schedule.is_spent:
            # Only its maker can say whether what was stopped, or half done, is to be done again.
            goes_on &= turn.trace.ending == "failed" and not turn.trace.tool_calls
            again_at = self.clock() + RETRY_SECS[failures - 1] if goes_on else 0
            schedule = replace(schedule, next_at=max(again_at, schedule.planned_at + 1))
        return schedule if goes_on else self._pause(db, schedule)

    def _run_once(self, db: Connection, schedule: Schedule) -> Schedule | None:
        now = self.clock()
        schedule = replace(schedule, planned_at=now)
        if schedule.next_at > now:
            return schedule
        if schedule.next_at < now - GRACE_SECS and not schedule.failures:
            schedule = self._missed(schedule)
            if schedule.catch_up == "skip":
                return None
        promised = self.schedules.timing(schedule).after(0) or schedule.next_at
        schedule = self._fire(db, schedule, schedule.next_at, promised)
        if not schedule.turn_id:
            return replace(schedule, next_at=now + RETRY_SECS[-1])
        # A text needs no model, so its run can't fail.
        return None if schedule.verbatim else schedule

    def _advance(self, db: Connection, schedule: Schedule) -> Schedule | None:
        """None when it has no run left."""
        now, timing = self.clock(), self.schedules.timing(schedule)
        due: float | None = schedule.next_at
        if schedule.planned_at > now + SET_BACK_SECS:
            schedule = replace(schedule, reached_at=max(schedule.reached_at, schedule.planned_at))
        elif schedule.next_at < now - GRACE_SECS and schedule.next_at <= schedule.reached_at <= now:
            # It was planned by a clock that had been set back, and has now been put right.
            due = timing.after(schedule.reached_at)
        if due is not None and due < now - GRACE_SECS:
            schedule = self._missed(replace(schedule, next_at=due))
            if schedule.catch_up == "skip":
                due = timing.after(now - GRACE_SECS)
        elif due is not None and due <= now and not schedule.failures:
            schedule = replace(schedule, note="")
        if due is not None and due <= now:
            schedule = self._fire(db, schedule, due, due)
        next_at = timing.after(now)
        return None if next_at is None else replace(schedule, next_at=next_at, planned_at=now)

    def _missed(self, schedule: Schedule) -> Schedule:
        note = f"Missed the run due {self._local(schedule, schedule.next_at)}."
        log.warning("Schedule %d: %s", schedule.id, note)
        return replace(schedule, note=note)

    def _fire(self, db: Connection, schedule: Schedule, due: float, promised: float) -> Schedule:
        now, actor = self.clock(), self.starter.maker(db, schedule)
        if actor is None:
            # Not paused: a slip in the config must not silence it for good.
            note = f"Not run, since {schedule.account} is no longer let in."
            log.warning("Schedule %d: %s", schedule.id, note)
            return replace(schedule, note=note)
        if schedule.watch:
            return replace(schedule, checking=True)
        late = promised < now - GRACE_SECS
        label = f"Late: {schedule.name} was due {self._local(schedule, promised)}." if late else ""
        on_time = self.starter.message(db, schedule, actor, note=label)
        on_time = replace(on_time, event_id=f"schedule:{schedule.id}:{due:.0f}")
        # It may only seem late, by a clock that jumped. The true due time then gets its run too.
        message = replace(on_time, event_id=f"{on_time.event_id}:late") if late else on_time
        # A clock that was set back passes the same due time twice.
        if turns.find_repeat(db, on_time) or turns.find_repeat(db, message):
            return schedule
        return schedule.running(self.starter.inbox.submit(db, message))

    def _pause(self, db: Connection, schedule: Schedule) -> Schedule:
        log.warning("Schedule %d is paused", schedule.id)
        text = (
            f"I paused the schedule {schedule.name}. {schedule.note}\n\n"
            f"`/schedules resume {schedule.id}` starts it again."
        )
        self.starter.tell(db, schedule, Outgoing(text, failed=True))
        return replace(schedule, paused=True)

    def _local(self, schedule: Schedule, moment: float) -> str:
        return f"{local(moment, self.schedules.zone(schedule)):%a %Y-%m-%d %H:%M %Z}"
