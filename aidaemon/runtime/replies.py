"""Ends or pauses a turn: one transaction, and then the news."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from sqlite3 import Connection

from aidaemon.core.channels import Outgoing
from aidaemon.core.clock import Clock
from aidaemon.core.errors import StorageError
from aidaemon.core.events import Settled
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import Turn
from aidaemon.runtime.delivery import Delivery
from aidaemon.runtime.feed import Feed
from aidaemon.store import turns
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

_RETRY_SECS = 5


class Replies:
    def __init__(
        self, db: Database, clock: Clock, delivery: Delivery, feed: Feed, redactor: Redactor
    ) -> None:
        self._db = db
        self._clock = clock
        self._delivery = delivery
        self._feed = feed
        self._redactor = redactor

    async def settle(
        self, turn: Turn, first: Callable[[Connection], bool] = lambda db: True
    ) -> None:
        """`first` runs in the same transaction, and calls the whole off by returning False."""
        redact = self._redactor.anything if turn.status == "failed" else self._redactor.known
        turn = replace(turn, reply=redact(turn.reply))
        while True:
            try:
                stored = await self._db.write(self._store, turn, first)
                break
            except StorageError as error:
                # The answer exists only in memory. Giving up would mean paying for it again.
                log.error("%s", error)
                await asyncio.sleep(_RETRY_SECS)
        if stored:
            self._feed.publish(turn, Settled(turn))
            self._delivery.wake(turn.message.address)

    def _store(self, db: Connection, turn: Turn, first: Callable[[Connection], bool]) -> bool:
        if not first(db):
            return False
        turns.settle(db, turn, self._clock())
        files = () if turn.approval else tuple(turn.trace.artifacts)
        outgoing = Outgoing(
            turn.reply, turn.id, turn.approval, files, turn.status == "failed", turn.trace.resumed
        )
        self._delivery.enqueue(db, turn.message.address, outgoing)
        return True
