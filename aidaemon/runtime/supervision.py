"""Keeps each chat platform receiving, and tells an owner elsewhere when one isn't."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aidaemon.core.backoff import Backoff
from aidaemon.core.channels import ChannelRefused, Outgoing, Platform
from aidaemon.core.errors import AidaemonError, StorageError
from aidaemon.core.events import LiveEvent
from aidaemon.core.turns import Turn
from aidaemon.runtime.gateway import Gateway
from aidaemon.runtime.services import Services
from aidaemon.runtime.vitals import QUIET_SECS, Vitals
from aidaemon.store import private_chats

log = logging.getLogger(__name__)

_LOOK_SECS = 0.5
_BACKOFF = Backoff(0.5, 60)
_CLOSING_SECS = 3


@asynccontextmanager
async def supervised(platform: Platform, services: Services) -> AsyncIterator[None]:
    vitals = services.vitals[platform.name] = Vitals(platform.name, services.steady_clock)
    task = asyncio.create_task(_Supervisor(platform, services, vitals).run(), name=platform.name)

    def show(turn: Turn, event: LiveEvent) -> None:
        if not private_chats.user_behind(turn.message.address):
            platform.show(turn, event)

    try:
        with services.feed.listen(platform.name, show):
            yield
    finally:
        task.cancel()
        await asyncio.wait([task])


class _Supervisor:
    def __init__(self, platform: Platform, services: Services, vitals: Vitals) -> None:
        self._platform = platform
        self._services = services
        self._vitals = vitals
        self._gateway = Gateway(platform.name, services, vitals)
        self._alerted = False

    async def run(self) -> None:
        failures = 0
        while True:
            started = self._services.steady_clock()
            await self._run_once(started)
            self._vitals.restarts += 1
            lasted = self._services.steady_clock() - started
            failures = 0 if lasted > _BACKOFF.longest_secs else failures + 1
            await self._alert()
            await asyncio.sleep(_BACKOFF.after(failures))

    async def _run_once(self, started: float) -> None:
        receiving = asyncio.create_task(self._receive())
        try:
            while not (await asyncio.wait([receiving], timeout=_LOOK_SECS))[0]:
                await self._alert()
                age = self._services.steady_clock() - started
                if min(age, self._vitals.quiet_secs) > QUIET_SECS:
                    self._gateway.trouble(self._vitals.problem or "It has gone silent.")
                    return
        finally:
            receiving.cancel()
            await asyncio.wait([receiving], timeout=_CLOSING_SECS)

    async def _receive(self) -> None:
        try:
            await self._platform.run(self._gateway)
        except AidaemonError as error:
            self._vitals.refused = isinstance(error, ChannelRefused)
            self._gateway.trouble(str(error))
        except Exception as error:  # One channel's fault must not stop the others.
            log.exception("%s failed", self._platform.name)
            self._gateway.trouble(f"It failed with {type(error).__name__}; see the log.")

    async def _alert(self) -> None:
        """Once when it has been down for a while, and once when it is back."""
        vitals, operations = self._vitals, self._services.operations
        down = vitals.refused or vitals.quiet_secs > QUIET_SECS
        if down == self._alerted:
            return
        name = vitals.channel.capitalize()
        problem = vitals.problem or "It has gone silent."
        text = f"{name} is not receiving. {problem}" if down else f"{name} is receiving again."
        # The database's failure is reported by itself, and this is tried again.
        with suppress(StorageError):
            addresses = await operations.db.read(operations.access.owner_addresses)
            elsewhere = next(address for address in addresses if address.channel != vitals.channel)
            await self._services.delivery.post(elsewhere, Outgoing(text))
            self._alerted = down
