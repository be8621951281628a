"""Starts the daemon, and takes it down in order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

from aidaemon.app import open_app
from aidaemon.config.load import Config
from aidaemon.config.schema import HttpSettings
from aidaemon.core.people import OWNER
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted
from aidaemon.core.tools import Tool
from aidaemon.core.turns import Address, Incoming
from aidaemon.engine.app import App, Options
from aidaemon.engine.inbox import Inbox
from aidaemon.engine.plugins import FunctionTool
from aidaemon.engine.restoring import settle_restore
from aidaemon.engine.site import Site
from aidaemon.engine.supervision import supervise
from aidaemon.engine.timers import ticking
from aidaemon.llm.models import Models
from aidaemon.settings import load_config
from aidaemon.skills.library import Library
from aidaemon.store import lock
from aidaemon.web.server import bind, serve_http
from aidaemon.web.tokens import kept_token

log = logging.getLogger(__name__)

_LAST_SENDS_SECS = 2
# Where to reach a server that listens on every address.
_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Serving:
    app: App
    endpoint: lock.Endpoint
    # Done when the model is loaded, or has failed to load.
    warm_up: asyncio.Future[None]


@asynccontextmanager
async def serve(
    config: Config, options: Options, redactor: Redactor, announce: lock.Announce | None = None
) -> AsyncIterator[Serving]:
    """What is entered last is left first, so read from the bottom for the order of a stop.

    A caller that holds the lock already gives its `announce`.
    """
    async with AsyncExitStack() as stack:
        transient = options.mode == "transient"
        if announce is None:
            held = lock.hold(config.state_dir, transient=transient)
            announce = await asyncio.to_thread(stack.enter_context, held)
        http = HttpSettings(port=0) if transient else config.settings.http
        token = http.token.get_secret_value() or kept_token(config.state_dir)
        redactor.add(token)
        sockets = [stack.enter_context(bound) for bound in await bind(http)]
        host, port = sockets[0].getsockname()[:2]
        endpoint = lock.Endpoint(_OWN_ADDRESS.get(host, host), port, token)
        site = Site((http.public_url or endpoint.url).rstrip("/"), token)
        app = await stack.enter_async_context(
            open_app(config, replace(options, site=site), redactor)
        )
        stack.push_async_callback(app.jobs.close)
        await settle_restore(app)
        warm_up = asyncio.get_running_loop().create_future()
        app.jobs.start("model", partial(_warm_up, app.models, warm_up))
        await _report_skills(app.library)
        app.jobs.start("search", app.search.prepare)

        chat_token = http.chat_token.get_secret_value()
        await stack.enter_async_context(serve_http(app, sockets, token, chat_token))
        for platform in () if transient else app.platforms.values():
            supervise(platform, app)
        stack.push_async_callback(app.delivery.close, _LAST_SENDS_SECS)
        stack.callback(app.feed.close)
        stack.push_async_callback(app.inbox.close, options.drain_secs)
        if not transient:
            stack.push_async_callback(app.sure_clock.advance)
            app.db.write_soon(app.access.start)
            await app.inbox.recover()
            app.delivery.take_up_soon()
            log.info("Listening on %s. State is in %s", endpoint.url, config.state_dir)
        stack.enter_context(ticking(app.jobs, ["approvals"] if transient else app.jobs.intervals))
        announce(endpoint)
        stack.callback(announce, None)
        yield Serving(app, endpoint, warm_up)


async def _warm_up(models: Models, done: asyncio.Future[None]) -> None:
    try:
        await models.prepare()
    finally:
        if not done.done():
            done.set_result(None)
    log.log(
        logging.WARNING if models.server.small else logging.INFO, "Model: %s.", models.describe()
    )


async def _report_skills(library: Library) -> None:
    catalog = await library.catalog()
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
        return self._serving.app.inbox
