"""Sends what is in the outbox, in order for each address, until it has arrived."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from sqlite3 import Connection

from aidaemon.core.channels import Channel, Outgoing, RetryLater, Undeliverable
from aidaemon.core.clock import Clock
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import Address, Turn
from aidaemon.runtime.workers import Workers
from aidaemon.store import conversations, outbox, turns
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

_LONGEST_BACKOFF_SECS = 30
_TRIES_AFTER_A_BUG = 6
_LOOK_SECS = 1


class Delivery:
    def __init__(self, db: Database, clock: Clock, redactor: Redactor) -> None:
        # Told, in the same transaction, of a turn that can't reach an address. Each returns the
        # addresses that it has written to instead.
        self.on_failure: list[Callable[[Connection, Turn, Address], list[Address]]] = []
        self._redactor = redactor
        self._db = db
        self._clock = clock
        self._channels: dict[str, Channel] = {}
        self._workers = Workers("Delivery", self._send_next)
        self._closing = asyncio.Event()

    def add_channel(self, channel: Channel) -> None:
        self._channels[channel.name] = channel

    def carries(self, address: Address) -> bool:
        """If not, replies there are only ever fetched."""
        return address.channel in self._channels

    async def post(self, address: Address, outgoing: Outgoing) -> None:
        """Send something that is no turn's reply."""
        await self._db.write(self.enqueue, address, outgoing)
        self.wake(address)

    def enqueue(self, db: Connection, address: Address, outgoing: Outgoing) -> None:
        """Part of the caller's transaction; call `wake` once that is committed."""
        if channel := self._channels.get(address.channel):
            now = self._clock()
            here = conversations.ensure(db, address, now)
            outbox.add(db, here, channel.split(outgoing), now, outgoing.turn_id)

    def wake(self, address: Address) -> None:
        if address.channel in self._channels:
            self._workers.wake(address)

    async def recover(self) -> None:
        """Take up all that waits: at start, and when a channel is back."""
        for address in await self._db.read(outbox.addresses):
            self.wake(address)

    async def close(self, grace_secs: float) -> None:
        self._closing.set()
        await self._workers.close(grace_secs)

    async def _send_next(self, address: Address) -> bool:
        channel = self._channels[address.channel]
        if not channel.is_reachable(address):
            return False
        queued = await self._db.read(outbox.first, address)
        if queued is None:
            return False
        if (wait := queued.wait_at(self._clock())) > 0:
            with suppress(TimeoutError):
                # In short naps, since the clock may be set meanwhile.
                await asyncio.wait_for(self._closing.wait(), min(wait, _LOOK_SECS))
            return True
        try:
            sent_as = await channel.send(address, queued.chunk)
        except RetryLater as error:
            backoff = min(2**queued.attempts, _LONGEST_BACKOFF_SECS)
            wait = backoff if error.seconds is None else error.seconds
            reason = self._redactor.anything(str(error))
            log.warning("A reply on %s waits %.0f s: %s", channel.name, wait, reason)
            await self._db.insist(outbox.postpone, queued.id, reason, self._clock(), wait)
        except Exception as error:  # A chunk that can't be sent must not block those behind it.
            bug = not isinstance(error, Undeliverable)
            log.error("A reply on %s can't be delivered: %s", channel.name, error, exc_info=bug)
            reason = self._redactor.anything(str(error))
            if bug and queued.attempts < _TRIES_AFTER_A_BUG:
                wait = 2**queued.attempts
                await self._db.insist(outbox.postpone, queued.id, reason, self._clock(), wait)
            else:
                for other in await self._db.insist(self._give_up, queued.id, address, reason):
                    self.wake(other)
        else:
            await self._db.insist(outbox.remove, queued.id, channel.name, sent_as)
        return True

    def _give_up(self, db: Connection, queued_id: int, at: Address, reason: str) -> list[Address]:
        turn = turns.get(db, outbox.give_up(db, queued_id, reason) or "")
        return [other for tell in self.on_failure if turn for other in tell(db, turn, at)]
