"""Turns each due schedule into an inbox row, in the transaction that moves the schedule on."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from sqlite3 import Connection

from aidaemon.core.channels import Outgoing
from aidaemon.core.clock import Clock
from aidaemon.core.errors import InvalidInput
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import one_line
from aidaemon.core.turns import Address, Firing, Incoming, Turn
from aidaemon.operations.registry import Operations
from aidaemon.operations.timing import Once, local
from aidaemon.runtime.delivery import Delivery
from aidaemon.runtime.inbox import Inbox
from aidaemon.store import conversations, schedules, turns
from aidaemon.store.schedules import SET_BACK_SECS, Schedule

log = logging.getLogger(__name__)

TICK_SECS = 1
GRACE_SECS = 60
MAX_FAILURES = 3
# For a one-off, which has no next run to fall back on.
RETRY_SECS = (60, 900)

# What to wake once the transaction is committed.
_Wakes = list[Callable[[], None]]


@dataclass(frozen=True)
class Scheduler:
    operations: Operations
    clock: Clock
    redactor: Redactor
    inbox: Inbox
    delivery: Delivery

    async def tick(self) -> None:
        """One read, unless there is something to do. Ticks may overlap."""
        db = self.operations.db
        waiting = await db.read(schedules.needing_attention, self.clock())
        await asyncio.gather(*map(self._attend, waiting))

    async def _attend(self, schedule_id: int) -> None:
        for wake in await self.operations.db.write(self._step, schedule_id):
            wake()

    def _step(self, db: Connection, schedule_id: int) -> _Wakes:
        wakes: _Wakes = []
        # Read again, since it may have been changed or deleted meanwhile.
        schedule = schedules.get(db, schedule_id)
        if schedule and schedule.turn_id:
            schedule = self._count_outcome(db, schedule, schedule.turn_id, wakes)
        # While a run is under way, those that fall due wait, and become one.
        if schedule and not (schedule.paused or schedule.turn_id):
            try:
                once = isinstance(self.operations.schedules.timing(schedule), Once)
                schedule = (self._run_once if once else self._advance)(db, schedule, wakes)
            except InvalidInput as error:
                schedule = schedule and self._pause(db, replace(schedule, note=str(error)), wakes)
        if schedule:
            schedules.put(db, schedule)
        else:
            schedules.remove(db, schedule_id)
        return wakes

    def _count_outcome(
        self, db: Connection, schedule: Schedule, turn_id: str, wakes: _Wakes
    ) -> Schedule | None:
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
        return schedule if goes_on else self._pause(db, schedule, wakes)

    def _run_once(self, db: Connection, schedule: Schedule, wakes: _Wakes) -> Schedule | None:
        now = self.clock()
        schedule = replace(schedule, planned_at=now)
        if schedule.next_at > now:
            return schedule
        if schedule.next_at < now - GRACE_SECS and not schedule.failures:
            schedule = self._missed(schedule)
            if schedule.catch_up == "skip":
                return None
        promised = self.operations.schedules.timing(schedule).after(0) or schedule.next_at
        schedule = self._fire(db, schedule, schedule.next_at, promised, wakes)
        if not schedule.turn_id:
            return replace(schedule, next_at=now + RETRY_SECS[-1])
        # A text needs no model, so its run can't fail.
        return None if schedule.verbatim else schedule

    def _advance(self, db: Connection, schedule: Schedule, wakes: _Wakes) -> Schedule | None:
        """None when it has no run left."""
        now, timing = self.clock(), self.operations.schedules.timing(schedule)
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
            schedule = self._fire(db, schedule, due, due, wakes)
        next_at = timing.after(now)
        return None if next_at is None else replace(schedule, next_at=next_at, planned_at=now)

    def _missed(self, schedule: Schedule) -> Schedule:
        note = f"Missed the run due {self._local(schedule, schedule.next_at)}."
        log.warning("Schedule %d: %s", schedule.id, note)
        return replace(schedule, note=note)

    def _fire(
        self, db: Connection, schedule: Schedule, due: float, promised: float, wakes: _Wakes
    ) -> Schedule:
        now, actor = self.clock(), self._maker(db, schedule)
        if actor is None:
            # Not paused: a slip in the config must not silence it for good.
            note = f"Not run, since {schedule.account} is no longer let in."
            log.warning("Schedule %d: %s", schedule.id, note)
            return replace(schedule, note=note)
        late = promised < now - GRACE_SECS
        label = f"Late: {schedule.name} was due {self._local(schedule, promised)}." if late else ""
        on_time = Incoming(
            conversations.get(db, schedule.conversation_id).address,
            actor,
            self.redactor.known(schedule.text),
            event_id=f"schedule:{schedule.id}:{due:.0f}",
            firing=Firing(schedule.name, label, bool(schedule.verbatim)),
        )
        # It may only seem late, by a clock that jumped. The true due time then gets its run too.
        message = replace(on_time, event_id=f"{on_time.event_id}:late") if late else on_time
        # A clock that was set back passes the same due time twice.
        if turns.find_repeat(db, on_time) or turns.find_repeat(db, message):
            return schedule
        turn = turns.accept(db, message, "chat", now)
        wakes.append(partial(self.inbox.wake, turn.conversation_id))
        # The account may have been linked to another person, who must be able to see it.
        return replace(schedule, turn_id=turn.id, person=actor.person, scope=actor.scope)

    def pause_unheard(self, db: Connection, turn: Turn, failed: Address) -> list[Address]:
        """Each further run would be paid for and reach nobody."""
        if not turn.message.firing or turn.approval:
            return []
        schedule = schedules.get(db, int(str(turn.message.event_id).split(":")[1]))
        if schedule is None or schedule.paused:
            return []
        note = "Its last reply could not be delivered."
        schedules.put(db, replace(schedule, paused=True, note=note))
        maker = self.operations.access.private_address(db, schedule.person)
        if maker is None or maker == failed:
            return []
        self.delivery.enqueue(db, maker, Outgoing(f"I paused the schedule {schedule.name}. {note}"))
        return [maker]

    def _maker(self, db: Connection, schedule: Schedule) -> Actor | None:
        if not schedule.account:
            return OWNER
        return self.operations.access.actor(db, schedule.account, schedule.group)

    def _pause(self, db: Connection, schedule: Schedule, wakes: _Wakes) -> Schedule:
        log.warning("Schedule %d is paused", schedule.id)
        address = conversations.get(db, schedule.conversation_id).address
        if not self.delivery.carries(address):
            address = self.operations.access.private_address(db, schedule.person) or address
        text = (
            f"I paused the schedule {schedule.name}. {schedule.note}\n\n"
            f"`/schedules resume {schedule.id}` starts it again."
        )
        self.delivery.enqueue(db, address, Outgoing(text, failed=True))
        wakes.append(partial(self.delivery.wake, address))
        return replace(schedule, paused=True)

    def _local(self, schedule: Schedule, moment: float) -> str:
        return f"{local(moment, self.operations.schedules.zone(schedule)):%a %Y-%m-%d %H:%M %Z}"
