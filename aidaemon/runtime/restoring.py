"""After a restore, nothing runs by itself that may have run since the backup was taken.

A backup can't know what came after it, so people are told, and ask again if they need to.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from sqlite3 import Connection

from aidaemon.core.channels import Outgoing
from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line
from aidaemon.core.turns import Address
from aidaemon.runtime.services import Services
from aidaemon.store import backup, conversations, outbox, restored, schedules, turns

_RESTORED = "I was restored from a backup."
_IN_DOUBT = "It may have been done since the backup. Check, and ask again if you still want it."


async def settle_restore(services: Services) -> None:
    """Call with the lock held, before any work is taken up."""
    await asyncio.to_thread(backup.clear_cut_off_restore, services.config)
    if await services.operations.db.read(restored.is_unsettled):
        await services.operations.db.write(_settle, services)


def _settle(db: Connection, services: Services) -> None:
    news: defaultdict[Address, list[str]] = defaultdict(list)
    for address, line in (*_end_turns(db, services), *_skip_runs(db, services)):
        news[address].append(line)
    for address in outbox.addresses(db):
        news[address].append("You may have had what I sent just above already.")
    now = services.clock()
    for address, lines in news.items():
        if _is_written_to(services, address):
            text = "\n\n".join([_RESTORED, *lines])
            outbox.add(db, conversations.ensure(db, address, now), Outgoing(text), now)


def _end_turns(db: Connection, services: Services) -> Iterator[tuple[Address, str]]:
    for turn in restored.take_unfinished(db):
        firing = turn.message.firing
        # A reminder does nothing but say its text.
        if firing and firing.verbatim:
            continue
        turn.trace.ending = "cancelled"
        reply = f"{_RESTORED} This was unfinished in it. {_IN_DOUBT}"
        turns.settle(db, replace(turn, status="failed", reply=reply), services.clock())
        what = one_line(firing.name if firing else turn.message.own_words, 80)
        yield turn.message.address, f'I did not go on with "{what}". {_IN_DOUBT}'


def _skip_runs(db: Connection, services: Services) -> Iterator[tuple[Address, str]]:
    now, operations = services.clock(), services.operations
    for schedule in schedules.everyones(db):
        if (
            schedule.verbatim
            or schedule.paused
            or not (schedule.turn_id or schedule.next_at <= now)
        ):
            continue
        next_at = None
        with suppress(InvalidInput):
            next_at = operations.schedules.timing(schedule).after(now)
        note = "Skipped a run that may have been made since the backup."
        left = replace(schedule, turn_id=None, note=note, paused=next_at is None)
        schedules.put(db, replace(left, next_at=next_at or now, planned_at=now))
        address = conversations.get(db, schedule.conversation_id).address
        if not _is_written_to(services, address):
            address = operations.access.private_address(db, schedule.person) or address
        again = f" `/schedules resume {schedule.id}` runs it." * left.paused
        yield address, f"The schedule {schedule.name}: {note}{again}"


def _is_written_to(services: Services, address: Address) -> bool:
    return address.channel in (*services.platforms, "terminal", "console")
