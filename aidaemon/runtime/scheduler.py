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
from aidaemon.operations.timing import local
from aidaemon.runtime.delivery import Delivery
from aidaemon.runtime.inbox import Inbox
from aidaemon.store import conversations, schedules, turns
from aidaemon.store.schedules import Schedule

log = logging.getLogger(__name__)

TICK_SECS = 1
GRACE_SECS = 60
MAX_FAILURES = 3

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
        if schedule is None:
            return wakes
        if schedule.turn_id:
            schedule = self._count_outcome(db, schedule, schedule.turn_id, wakes)
        # While a run is under way, those that fall due wait, and become one.
        held = schedule.paused or schedule.turn_id
        try:
            left = schedule if held else self._advance(db, schedule, wakes)
        except InvalidInput as error:
            left = self._pause(db, replace(schedule, note=str(error)), wakes)
        if left:
            schedules.put(db, left)
        else:
            schedules.remove(db, schedule_id)
        return wakes

    def _count_outcome(
        self, db: Connection, schedule: Schedule, turn_id: str, wakes: _Wakes
    ) -> Schedule:
        turn = turns.get(db, turn_id)
        if turn and turn.status in ("open", "waiting"):
            return schedule
        if turn is None or turn.trace.ending == "answered":
            note = "" if schedule.failures else schedule.note
            return replace(schedule, turn_id=None, failures=0, note=note)
        # An approval that nobody answers counts too: each run would pay for the question again.
        failures = schedule.failures + 1
        runs = "run" if failures == 1 else f"{failures} runs"
        note = f"The last {runs} failed: {one_line(turn.reply, 300)}"
        schedule = replace(schedule, turn_id=None, failures=failures, note=note)
        return self._pause(db, schedule, wakes) if failures >= MAX_FAILURES else schedule

    def _advance(self, db: Connection, schedule: Schedule, wakes: _Wakes) -> Schedule | None:
        """None when it has no run left."""
        now, timing = self.clock(), self.operations.schedules.timing(schedule)
        due: float | None = schedule.next_at
        if schedule.next_at < now - GRACE_SECS:
            missed = f"Missed the run due {self._local(schedule, schedule.next_at)}."
            log.warning("Schedule %d: %s", schedule.id, missed)
            schedule = replace(schedule, note=missed)
            if schedule.catch_up == "skip":
                due = timing.after(now - GRACE_SECS)
        elif schedule.next_at <= now and not schedule.failures:
            schedule = replace(schedule, note="")
        if due is not None and due <= now:
            schedule = self._fire(db, schedule, due, now, wakes)
        next_at = timing.after(now)
        return None if next_at is None else replace(schedule, next_at=next_at, planned_at=now)

    def _fire(
        self, db: Connection, schedule: Schedule, due: float, now: float, wakes: _Wakes
    ) -> Schedule:
        actor = self._maker(db, schedule)
        if actor is None:
            # Not paused: a slip in the config must not silence it for good.
            note = f"Not run, since {schedule.account} is no longer let in."
            log.warning("Schedule %d: %s", schedule.id, note)
            return replace(schedule, note=note)
        late = due < now - GRACE_SECS
        label = f"Late: {schedule.name} was due {self._local(schedule, due)}." if late else ""
        message = Incoming(
            conversations.get(db, schedule.conversation_id).address,
            actor,
            self.redactor.known(schedule.text),
            event_id=f"schedule:{schedule.id}:{due:.0f}",
            firing=Firing(schedule.name, label, bool(schedule.verbatim)),
        )
        # A clock that was set back passes the same due time twice.
        if turns.find_repeat(db, message):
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
