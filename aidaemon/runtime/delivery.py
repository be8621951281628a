"""Sends what is in the outbox, in order for each address, until it has arrived."""

import asyncio
import logging
from contextlib import suppress
from sqlite3 import Connection

from aidaemon.core.channels import Channel, Outgoing, RetryLater
from aidaemon.core.clock import Clock
from aidaemon.core.turns import Address
from aidaemon.runtime.workers import Workers
from aidaemon.store import conversations, outbox
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

_LONGEST_BACKOFF_SECS = 300


class Delivery:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock
        self._channels: dict[str, Channel] = {}
        self._workers = Workers("Delivery", self._send_next)
        self._closing = asyncio.Event()

    def add_channel(self, channel: Channel) -> None:
        self._channels[channel.name] = channel

    def enqueue(self, db: Connection, address: Address, outgoing: Outgoing) -> None:
        """Part of the caller's transaction; call `wake` once that is committed."""
        if channel := self._channels.get(address.channel):
            now = self._clock()
            outbox.add(db, conversations.ensure(db, address, now), channel.split(outgoing), now)

    def wake(self, address: Address) -> None:
        if address.channel in self._channels:
            self._workers.wake(address)

    async def recover(self) -> None:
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
        if (wait := queued.not_before - self._clock()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), min(wait, _LONGEST_BACKOFF_SECS))
            return True
        try:
            await channel.send(address, queued.chunk)
        except RetryLater as error:
            backoff = min(2**queued.attempts, _LONGEST_BACKOFF_SECS)
            wait = backoff if error.seconds is None else error.seconds
            log.warning("A reply on %s waits %.0f s: %s", channel.name, wait, error)
            await self._db.write(outbox.postpone, queued.id, str(error), self._clock() + wait)
        else:
            await self._db.write(outbox.remove, queued.id)
        return True
