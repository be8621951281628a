"""Starts and stops the HTTP server."""

import asyncio
import errno
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from socket import socket

from aiohttp import web
from aiohttp.typedefs import Handler

from aidaemon.config.schema import HttpSettings
from aidaemon.core.errors import AidaemonError
from aidaemon.engine.app import App
from aidaemon.engine.feed import EVERYWHERE
from aidaemon.web.api import Api
from aidaemon.web.assets import Assets
from aidaemon.web.bodies import MAX_BODY_BYTES
from aidaemon.web.completions.chores import Chores
from aidaemon.web.completions.routes import Completions
from aidaemon.web.console.channel import ConsoleChannel
from aidaemon.web.console.routes import ConsoleRoutes
from aidaemon.web.failures import explaining_errors
from aidaemon.web.monitoring import Monitoring
from aidaemon.web.operations import OperationRoutes
from aidaemon.web.origins import Clients, LoneQuestion
from aidaemon.web.posts import Posts
from aidaemon.web.sharing import sharing
from aidaemon.web.terminal import TerminalChannel
from aidaemon.web.tokens import checking_tokens

log = logging.getLogger(__name__)

_BACKLOG = 2048


async def bind(settings: HttpSettings) -> list[socket]:
    """Before anything else, so that the daemon is built knowing its address."""
    try:
        server = await asyncio.get_running_loop().create_server(
            asyncio.Protocol, settings.host, settings.port, start_serving=False
        )
        with closing(server):
            sockets = [bound.dup() for bound in server.sockets]
        for bound in sockets:
            bound.listen(_BACKLOG)  # Until then, another daemon could bind the same port.
    except OSError as error:
        # Many programs use 8080. Nobody who left the port unset should be stopped by that.
        if error.errno == errno.EADDRINUSE and "port" not in settings.model_fields_set:
            log.warning("Port %d is taken, so a free one is used. Set [http] port.", settings.port)
            return await bind(settings.model_copy(update={"port": 0}))
        raise AidaemonError(
            f"The HTTP server can't listen on {settings.host} port {settings.port}: "
            f"{error.strerror}. Set another host or port under [http]."
        ) from error
    return sockets


@asynccontextmanager
async def serve_http(
    app: App, sockets: Sequence[socket], token: str, chat_token: str
) -> AsyncIterator[None]:
    runner = web.AppRunner(
        application(app, token, chat_token),
        access_log=None,
        shutdown_timeout=1,
        handler_cancellation=True,
    )
    await runner.setup()
    try:
        for bound in sockets:
            await web.SockSite(runner, bound, backlog=_BACKLOG).start()
        yield
    finally:
        await runner.cleanup()


def application(app: App, token: str, chat_token: str) -> web.Application:
    """Every route, behind the checks that they share."""
    app.origins.add("client", clients := Clients(app.redactor))
    app.hooks.after_erase.append(clients.drop_asides)
    app.origins.add("ask", LoneQuestion())
    chores = Chores(app.models, app.redactor, app.config.settings.turns)
    assets, monitoring = Assets(app.artifacts), Monitoring(app.monitor, app.spending)
    tabs = ConsoleChannel(app.transcripts, app.delivery)
    terminal = TerminalChannel(app.inbox, app.feed, app.delivery, app.transcripts, tabs)
    console = ConsoleRoutes(lambda: _console(app, tabs))
    posts = Posts(app.pages.posts)
    checks = checking_tokens(token, chat_token, assets.admits, console.admits, posts.admits)
    site = web.Application(
        client_max_size=MAX_BODY_BYTES,
        middlewares=[explaining_errors(app.redactor), checks, sharing()],
    )
    for part in (
        Api(
            app.inbox,
            app.projects,
            app.transcripts,
            app.commands,
            app.conversations,
            app.redactor,
            app.pages.api,
        ),
        OperationRoutes(app.operations, app.projects, app.redactor),
        Completions(app.inbox, app.feed, app.conversations, clients, chores, app.redactor),
        *(assets, terminal, console, monitoring, posts),
    ):
        site.add_routes(part.routes())
    site.on_response_prepare.append(console.add_headers)
    for channel in (terminal, tabs):
        app.delivery.add_channel(channel)
        site.on_shutdown.append(channel.close)
    for listener in (monitoring.count, tabs.show):
        app.stack.enter_context(app.feed.listen(EVERYWHERE, listener))
    return site


def _console(app: App, tabs: ConsoleChannel) -> Handler:
    from aidaemon.web.console.site import console_for

    return console_for(app, tabs).answer
