"""Ends or pauses a turn: one transaction, and then the news."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.core.clock import Clock
from aidaemon.core.events import Settled
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import Turn
from aidaemon.engine import saying
from aidaemon.engine.delivery import Delivery
from aidaemon.engine.feed import Feed
from aidaemon.engine.letters import Letters
from aidaemon.store.database import Database


@dataclass(frozen=True)
class Replies:
    db: Database
    clock: Clock
    redactor: Redactor
    letters: Letters
    delivery: Delivery
    feed: Feed

    async def settle(self, turn: Turn, first: Callable[[Connection], bool] | None = None) -> None:
        """`first` runs in the same transaction, and calls the whole off by returning False."""
        redact = self.redactor.anything if turn.status == "failed" else self.redactor.known
        # The answer exists only in memory. Giving up would mean paying for it again.
        await self.db.insist(self._store, replace(turn, reply=redact(turn.reply)), first)

    def _store(
        self, db: Connection, turn: Turn, first: Callable[[Connection], bool] | None
    ) -> None:
        if first is None or first(db):
            turn = saying.settle(db, turn, self.redactor, self.clock())
            self.db.after_commit(lambda: self.feed.publish(turn, Settled(turn)))
            for letter in self.letters.about(db, turn):
                self.delivery.enqueue(db, *letter)
