"""Builds the daemon from its parts, and takes it down in order."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from aidaemon.config.load import Config
from aidaemon.config.schema import HttpSettings
from aidaemon.core.clock import Clock
from aidaemon.core.people import OWNER
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted
from aidaemon.core.tools import Tool
from aidaemon.core.turns import Address, Incoming
from aidaemon.llm.models import Models
from aidaemon.operations.registry import Operations, open_operations
from aidaemon.runtime import housekeeping
from aidaemon.runtime.inbox import Inbox
from aidaemon.runtime.restoring import settle_restore
from aidaemon.runtime.scheduler import TICK_SECS
from aidaemon.runtime.services import Services
from aidaemon.runtime.supervision import supervised
from aidaemon.settings import load_config
from aidaemon.store import lock
from aidaemon.tools.function import FunctionTool
from aidaemon.web.server import serve_http

log = logging.getLogger(__name__)

_LAST_SENDS_SECS = 2


@dataclass(frozen=True)
class Options:
    clock: Clock = time.time
    # For spans of time: it never jumps.
    steady_clock: Clock = time.monotonic
    tools: Sequence[Tool[Any]] = ()
    # It serves one command: on a private port, and it leaves others' messages for a real start.
    transient: bool = False
    drain_secs: float = 10


@dataclass(frozen=True)
class Serving:
    services: Services
    endpoint: lock.Endpoint
    # Done when the model is loaded, or has failed to load.
    warm_up: asyncio.Task[None]


@asynccontextmanager
async def serve(
    config: Config, options: Options, redactor: Redactor, announce: lock.Announce | None = None
) -> AsyncIterator[Serving]:
    """What is entered last is left first, so read from the bottom for the order of a stop.

    A caller that holds the lock already gives its `announce`.
    """
    async with AsyncExitStack() as stack:
        if announce is None:
            held = lock.hold(config.state_dir, transient=options.transient)
            announce = await asyncio.to_thread(stack.enter_context, held)
        operations = await stack.enter_async_context(
            open_operations(config, options.clock, watching=True, indexing=not options.transient)
        )
        services = Services(
            config, options.clock, options.steady_clock, redactor, operations, options.tools, stack
        )
        await settle_restore(services)
        warm_up = asyncio.create_task(_warm_up(services.models))
        stack.callback(warm_up.cancel)
        await _report_skills(operations)
        indexing = asyncio.create_task(operations.routing.search.prepare())
        stack.callback(indexing.cancel)

        http = HttpSettings(port=0) if options.transient else config.settings.http
        endpoint = await stack.enter_async_context(serve_http(services, http))
        for platform in () if options.transient else services.platforms.values():
            await stack.enter_async_context(supervised(platform, services))
        stack.push_async_callback(services.delivery.close, _LAST_SENDS_SECS)
        stack.callback(services.feed.close)
        stack.push_async_callback(services.inbox.close, options.drain_secs)
        stack.enter_context(services.timers.running())
        if not options.transient:
            services.timers.every(housekeeping.EVERY_SECS, services.housekeeping.run, now=True)
            stack.push_async_callback(services.housekeeping.count_time)
            operations.db.write_soon(operations.access.start)
            await services.inbox.recover()
            await services.delivery.recover()
            services.timers.every(TICK_SECS, services.scheduler.tick)
            await services.promoting.tick()
            services.timers.every(TICK_SECS, services.promoting.tick)
            log.info("Listening on %s. State is in %s", endpoint.url, config.state_dir)
        announce(endpoint)
        stack.callback(announce, None)
        yield Serving(services, endpoint, warm_up)


async def _warm_up(models: Models) -> None:
    await models.prepare()
    demonstration = models.server.demonstration
    log.log(logging.WARNING if demonstration else logging.INFO, "Model: %s.", models.describe())


async def _report_skills(operations: Operations) -> None:
    catalog = await operations.library.catalog()
    log.info("%s enabled", counted(len(catalog.enabled), "skill"))
    if broken := sum(skill.status == "broken" for skill in catalog.skills):
        log.warning("%s can't be read; `aidaemon doctor` says why", counted(broken, "skill file"))


F = TypeVar("F", bound=Callable[..., Any])


class Daemon:
    """The daemon inside your own program. It runs for as long as `async with` lasts."""

    def __init__(self, config: Config | None = None) -> None:
        self._config = config or load_config()
        self._tools: list[Tool[Any]] = []
        self._stack = AsyncExitStack()
        self._serving: Serving | None = None

    def add_tool(self, function: F, *, read_only: bool = False, needs_approval: bool = False) -> F:
        """Offer a function to the owner's model, by its name, docstring and type hints."""
        if self._serving:
            raise RuntimeError("Add tools before the daemon starts.")
        self._tools.append(
            FunctionTool(function, read_only=read_only, needs_approval=needs_approval)
        )
        return function

    async def __aenter__(self) -> Self:
        for warning in self._config.warnings:
            log.warning("%s", warning)
        self._serving = await self._stack.enter_async_context(
            serve(self._config, Options(tools=self._tools), Redactor(self._config.secrets))
        )
        return self

    async def __aexit__(self, *error: object) -> None:
        self._serving = None
        await self._stack.aclose()

    async def ask(self, text: str, *, conversation: str = "main") -> dict[str, Any]:
        """Send a message as the owner. Returns the turn, as `POST /api/messages` does."""
        message = Incoming(Address("http", conversation), OWNER, text)
        return (await self._inbox.ask(message)).public()

    async def approve(self, approval_id: str, approve: bool = True) -> dict[str, Any]:
        """Answer a waiting turn's approval. Returns the turn."""
        return (
            await self._inbox.decide_and_wait(OWNER, approval_id, "once" if approve else "no")
        ).public()

    @property
    def _inbox(self) -> Inbox:
        if self._serving is None:
            raise RuntimeError("The daemon is not running. Use it inside `async with`.")
        return self._serving.services.inbox
