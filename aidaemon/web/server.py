"""Starts and stops the HTTP server."""

import errno
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from aidaemon.config.schema import HttpSettings
from aidaemon.core.errors import AidaemonError
from aidaemon.engine.app import App
from aidaemon.engine.feed import EVERYWHERE
from aidaemon.store.lock import Endpoint
from aidaemon.web.api import Api
from aidaemon.web.assets import Assets
from aidaemon.web.bodies import MAX_BODY_BYTES
from aidaemon.web.completions import Completions
from aidaemon.web.console.door import ROOT, Door
from aidaemon.web.evals import Evals
from aidaemon.web.failures import explaining_errors
from aidaemon.web.monitoring import Monitoring
from aidaemon.web.origins import Clients, LoneQuestion
from aidaemon.web.sharing import sharing
from aidaemon.web.terminal import TerminalChannel
from aidaemon.web.tokens import checking_tokens, kept_token

log = logging.getLogger(__name__)

_BACKLOG = 2048
# Where to reach a server that listens on every address.
_OWN_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Site:
    """Every route, behind the checks that they share."""

    def __init__(self, services: App, token: str, chat_token: str) -> None:
        self.assets, self.console = Assets(services.artifacts), Door(services)
        self.terminal = TerminalChannel(services, self.console.channel)
        self.monitoring = Monitoring(services)
        checks = checking_tokens(token, chat_token, self.assets.admits, self.console.admits)
        self.app = web.Application(
            client_max_size=MAX_BODY_BYTES,
            middlewares=[explaining_errors(services.redactor), checks, sharing()],
        )
        self.app.on_response_prepare.append(self.console.add_headers)
        self.clients = Clients(services.redactor)
        api = (Api(services), Completions(services, self.clients), Evals(services))
        for part in (*api, self.assets, self.terminal, self.console, self.monitoring):
            self.app.add_routes(part.routes())


@asynccontextmanager
async def serve_http(services: App, settings: HttpSettings) -> AsyncIterator[Endpoint]:
    token = settings.token.get_secret_value() or kept_token(services.config.state_dir)
    services.redactor.add(token)
    site = Site(services, token, settings.chat_token.get_secret_value())
    services.origins.add("client", site.clients)
    services.origins.add("ask", LoneQuestion())
    for channel in (site.terminal, site.console.channel):
        services.delivery.add_channel(channel)
        site.app.on_shutdown.append(channel.close)
    runner = web.AppRunner(site.app, access_log=None, shutdown_timeout=1, handler_cancellation=True)
    await runner.setup()
    try:
        await _listen(runner, settings)
        host, port = runner.addresses[0][:2]
        endpoint = Endpoint(_OWN_ADDRESS.get(host, host), port, token)
        url = (settings.public_url or endpoint.url).rstrip("/")
        services.artifacts.serve_at(url, token)
        services.sign_ins.serve_at(f"{url}{ROOT}sign-in", token)
        with (
            services.feed.listen(EVERYWHERE, site.monitoring.count),
            services.feed.listen(EVERYWHERE, site.console.channel.show),
        ):
            yield endpoint
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, settings: HttpSettings) -> None:
    try:
        await web.TCPSite(runner, settings.host, settings.port, backlog=_BACKLOG).start()
    except OSError as error:
        # Many programs use 8080. Nobody who left the port unset should be stopped by that.
        if error.errno == errno.EADDRINUSE and "port" not in settings.model_fields_set:
            log.warning("Port %d is taken, so a free one is used. Set [http] port.", settings.port)
            await _listen(runner, settings.model_copy(update={"port": 0}))
            return
        raise AidaemonError(
            f"The HTTP server can't listen on {settings.host} port {settings.port}: "
            f"{error.strerror}. Set another host or port under [http]."
        ) from error
