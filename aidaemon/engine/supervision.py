"""Keeps each chat platform receiving, and tells an owner elsewhere when one isn't."""

import asyncio
import logging
from contextlib import suppress

from aidaemon.core.backoff import Backoff
from aidaemon.core.channels import ChannelRefused, Outgoing, Platform
from aidaemon.core.clock import Clock
from aidaemon.core.errors import AidaemonError, StorageError
from aidaemon.core.events import LiveEvent
from aidaemon.core.turns import Turn
from aidaemon.engine.app import App
from aidaemon.engine.gateway import Gateway
from aidaemon.engine.vitals import QUIET_SECS, Vitals
from aidaemon.store import private_chats

log = logging.getLogger(__name__)

_LOOK_SECS = 0.5
_BACKOFF = Backoff(0.5, 60)
_CLOSING_SECS = 3


def supervise(platform: Platform, app: App) -> None:
    def show(turn: Turn, event: LiveEvent) -> None:
        if not private_chats.user_behind(turn.message.address):
            platform.show(turn, event)

    app.stack.enter_context(app.feed.listen(platform.name, show))
    supervisor = _Supervisor(platform, gateway_for(platform.name, app), app.steady_clock)
    app.jobs.start(platform.name, supervisor.run)


def gateway_for(channel: str, app: App) -> Gateway:
    vitals = app.vitals.setdefault(channel, Vitals(channel, app.steady_clock, app.redactor))
    parts = app.db, app.access, app.inbox, app.delivery, app.feedback
    return Gateway(channel, vitals, app.commands.menu, *parts, app.config.state_dir)


class _Supervisor:
    def __init__(self, platform: Platform, gateway: Gateway, clock: Clock) -> None:
        self._platform = platform
        self._gateway = gateway
        self._vitals = gateway.vitals
        self._clock = clock
        self._alerted = False

    async def run(self) -> None:
        failures = 0
        while True:
            started = self._clock()
            await self._run_once(started)
            self._vitals.restarts += 1
            lasted = self._clock() - started
            failures = 0 if lasted > _BACKOFF.longest_secs else failures + 1
            await self._alert()
            await asyncio.sleep(_BACKOFF.after(failures))

    async def _run_once(self, started: float) -> None:
        receiving = asyncio.create_task(self._receive())
        try:
            while not (await asyncio.wait([receiving], timeout=_LOOK_SECS))[0]:
                await self._alert()
                age = self._clock() - started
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
        vitals = self._vitals
        down = vitals.refused or vitals.quiet_secs > QUIET_SECS
        if down == self._alerted:
            return
        name = vitals.channel.capitalize()
        problem = vitals.problem or "It has gone silent."
        text = f"{name} is not receiving. {problem}" if down else f"{name} is receiving again."
        # The database's failure is reported by itself, and this is tried again.
        with suppress(StorageError):
            addresses = await self._gateway.db.read(self._gateway.access.owner_addresses)
            elsewhere = next(address for address in addresses if address.channel != vitals.channel)
            await self._gateway.delivery.post(elsewhere, Outgoing(text))
            self._alerted = down
