"""The daemon from start to stop, through any number of reloads."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from functools import partial

from aidaemon.cli.logs import set_log_level
from aidaemon.cli.notifier import Notifier
from aidaemon.cli.service import folders
from aidaemon.config.load import Config
from aidaemon.core.errors import AidaemonError, ConfigError
from aidaemon.core.secrets import Redactor
from aidaemon.core.shares import allow_open_files, share_threads
from aidaemon.daemon import Serving, serve
from aidaemon.engine.app import App, Options
from aidaemon.store import lock

log = logging.getLogger(__name__)


class Lifecycle:
    def __init__(
        self, config: Config, options: Options, redactor: Redactor, notifier: Notifier
    ) -> None:
        self._config = config
        self._options = options
        self._transient = options.mode == "transient"
        self._redactor = redactor
        self._notifier = notifier
        self._reload_asked: Future[None] = Future()

    def reload(self) -> None:
        """Safe from any thread."""
        if not self._reload_asked.done():
            self._reload_asked.set_result(None)

    async def run(self, stop_asked: Future[None], on_start: Callable[[Serving], None]) -> None:
        """The lock is held throughout, so no command can take the daemon's place in a reload."""
        share_threads()
        allow_open_files()
        stop, config = asyncio.wrap_future(stop_asked), self._config
        with lock.hold(config.state_dir, transient=self._transient) as announce:
            while True:
                async with AsyncExitStack() as stack:
                    serving = await self._start(stack, config, announce)
                    on_start(serving)
                    if newer := await self._attend(serving, stop):
                        config = newer
                        continue
                    self._notifier.stopping()
                    await self._let_commands_finish(serving.app)
                    log.info("Stopping")
                    return

    async def _start(
        self, stack: AsyncExitStack, config: Config, announce: lock.Announce
    ) -> Serving:
        try:
            serving = await stack.enter_async_context(
                serve(config, self._options, self._redactor, announce)
            )
        except Exception as error:
            if config is self._config:
                raise
            # Whatever is wrong with the new config, the old one worked.
            if not isinstance(error, AidaemonError):
                log.exception("The new config could not start")
            serving = await self._start(stack, self._config, announce)
            self._refuse(serving.app, error)
            return serving
        if config is not self._config:
            self._config = config
            set_log_level(config.settings.daemon.log_level)
            log.info("Reloaded")
        return serving

    async def _attend(self, serving: Serving, stop: asyncio.Future[None]) -> Config | None:
        """Returns the config to go on with, or None to stop."""
        app = serving.app

        def status() -> str:
            trouble = " ".join(filter(None, (app.monitor.stalled(), app.monitor.reload_problem)))
            channels = (f"{name} is {vitals.state}" for name, vitals in app.vitals.items())
            usual = "; ".join([f"Listening on {serving.endpoint.url}", *channels])
            return self._redactor.anything(trouble or usual)

        if self._notifier.address:
            app.monitor.own_checks.append(partial(folders.check, app.config))
            async for finding in folders.check(app.config):
                log.warning("%s", finding.message)
        watch = asyncio.create_task(self._notifier.keep_watch(app.monitor.stalled, status))
        try:
            while not stop.done():
                self._notifier.ready(status())
                reload = asyncio.wrap_future(self._reload_asked)
                await asyncio.wait([stop, reload], return_when=asyncio.FIRST_COMPLETED)
                if stop.done():
                    break
                # Renewed before the file is read, so that no later edit is missed.
                self._reload_asked = Future()
                self._notifier.reloading()
                try:
                    return await asyncio.to_thread(self._read_again)
                except ConfigError as error:
                    self._refuse(app, error)
            return None
        finally:
            watch.cancel()

    def _read_again(self) -> Config:
        config = self._config.read_again()
        self._redactor.add(*config.secrets)
        for warning in config.warnings:
            log.warning("%s", warning)
        if config.state_dir.resolve() != self._config.state_dir.resolve():
            raise ConfigError("daemon.state_dir has changed, which takes a restart.")
        return config

    def _refuse(self, app: App, error: Exception) -> None:
        app.monitor.reload_problem = f"The reload failed, so the old config is in use. {error}"
        log.error("%s", app.monitor.reload_problem)

    async def _let_commands_finish(self, app: App) -> None:
        """Other commands may have come to rely on one that serves for a moment."""
        while self._transient and app.runner.under_way:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
