"""Runs promotion when it is due, and sends its news."""

import asyncio
import logging
from sqlite3 import Connection

from aidaemon.core.errors import AidaemonError
from aidaemon.core.people import OWNER
from aidaemon.core.turns import Address
from aidaemon.operations.registry import Operations
from aidaemon.runtime.delivery import Delivery
from aidaemon.store import lessons

log = logging.getLogger(__name__)


class Promoting:
    def __init__(self, operations: Operations, delivery: Delivery) -> None:
        self._operations = operations
        self._delivery = delivery
        self._running: asyncio.Task[None] | None = None

    async def tick(self) -> None:
        """The stored last run says when the next is due: a timer would start over at a restart."""
        db, learning = self._operations.db, self._operations.learning
        if await db.read(lessons.has_notices):
            for address in await db.write(self._post_notices):
                self._delivery.wake(address)
        if learning.is_on and not self._running and await learning.is_due():
            self._running = self._running or asyncio.create_task(self._run())

    async def close(self) -> None:
        if running := self._running:
            running.cancel()
            await asyncio.wait([running])

    async def _run(self) -> None:
        learning = self._operations.learning
        try:
            for outcome in await learning.promote(OWNER):
                log.debug("Promotion: %s is %s", outcome.skill or "a draft", outcome.status)
        except Exception as error:  # Left unnoted, the run would be tried again every tick.
            log.error("Promotion failed: %s", error, exc_info=not isinstance(error, AidaemonError))
            await learning.note_run()
        finally:
            self._running = None

    def _post_notices(self, db: Connection) -> list[Address]:
        access, posted = self._operations.access, []
        for notice in lessons.take_notices(db):
            person = notice.person
            to = access.private_address(db, person) if person else access.owner_addresses(db)[0]
            if to:
                self._delivery.enqueue(db, to, notice.message)
                posted.append(to)
        return posted
