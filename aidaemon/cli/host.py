"""Runs the daemon on a thread of its own, so that a slow terminal never holds it up."""

import asyncio
import logging
import signal
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Self

from aidaemon.app import Options, Serving, serve
from aidaemon.config.load import Config
from aidaemon.core.logs import set_up_logging
from aidaemon.core.secrets import Redactor
from aidaemon.store.lock import Endpoint

log = logging.getLogger(__name__)


class Host:
    def __init__(self, config: Config, *, transient: bool) -> None:
        self._config = config
        self._options = Options(transient=transient)
        self._redactor = Redactor(config.secrets)
        self._thread = threading.Thread(target=self._run, name="daemon", daemon=True)
        self._started: Future[Serving] = Future()
        self._warm = threading.Event()
        self._stopped: Future[None] = Future()
        self._stop_asked: Future[None] = Future()

    def __enter__(self) -> Self:
        level = "warning" if self._options.transient else self._config.settings.daemon.log_level
        set_up_logging(level, self._redactor)
        if not self._options.transient:
            signal.signal(signal.SIGTERM, lambda *_: self.stop())
        self._thread.start()
        self._started.result()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        self._thread.join()
        self._stopped.result()

    @property
    def endpoint(self) -> Endpoint:
        return self._started.result().endpoint

    @property
    def is_stopping(self) -> bool:
        return self._stop_asked.done()

    def stop(self) -> None:
        if not self.is_stopping:
            self._stop_asked.set_result(None)

    def wait_for_model(self) -> None:
        self._warm.wait()

    def wait(self) -> None:
        with suppress(KeyboardInterrupt):
            self._stopped.result()

    def _run(self) -> None:
        try:
            asyncio.run(self._serve())
            self._stopped.set_result(None)
        except BaseException as error:  # noqa: BLE001 (it is raised again on the main thread)
            (self._stopped if self._started.done() else self._started).set_exception(error)
        finally:
            self._warm.set()

    async def _serve(self) -> None:
        async with serve(self._config, self._options, self._redactor) as serving:
            serving.warm_up.add_done_callback(lambda _: self._warm.set())
            self._started.set_result(serving)
            await asyncio.wrap_future(self._stop_asked)
            # Other commands may have come to rely on this one.
            while self._options.transient and serving.services.running.turns:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            log.info("Stopping")
