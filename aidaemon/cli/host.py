"""Runs the daemon on a thread of its own, so that a slow terminal never holds it up."""

import asyncio
import logging
import signal
import sys
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Self

from aidaemon.cli import footprint
from aidaemon.cli.lifecycle import Lifecycle
from aidaemon.cli.logs import set_up_logging
from aidaemon.cli.notifier import Notifier
from aidaemon.config.load import Config
from aidaemon.core.secrets import Redactor
from aidaemon.daemon import Serving
from aidaemon.engine.app import Options
from aidaemon.store.lock import Endpoint

_SIGNAL_SECS = 0.5
# By then the model client and the search index have loaded in the background.
_SETTLED_SECS = 3


class Host:
    def __init__(
        self,
        config: Config,
        *,
        transient: bool,
        reloads: bool = False,
        notifier: Notifier | None = None,
    ) -> None:
        self._config = config
        self._reloads = reloads
        self._transient = transient
        self._on_terminal = sys.stderr.isatty()
        self._options = Options("transient" if transient else "daemon")
        self._redactor = Redactor(config.secrets)
        self._lifecycle = Lifecycle(config, self._options, self._redactor, notifier or Notifier())
        self._thread = threading.Thread(target=self._run, name="daemon", daemon=True)
        self._started: Future[Endpoint] = Future()
        self._warm = threading.Event()
        self._stopped: Future[None] = Future()
        self._stop_asked: Future[None] = Future()

    def __enter__(self) -> Self:
        level = "warning" if self._transient else self._config.settings.daemon.log_level
        set_up_logging(level, self._redactor)
        # A command prints why its turn failed, and need not log it as well.
        logging.getLogger("aidaemon.llm.models").disabled = self._transient
        if not self._transient:
            signal.signal(signal.SIGTERM, lambda *_: self.stop())
        if self._reloads:
            signal.signal(signal.SIGHUP, lambda *_: self._hung_up())
        self._thread.start()
        self._started.result()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        self._thread.join()
        self._stopped.result()

    @property
    def endpoint(self) -> Endpoint:
        return self._started.result()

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
            # A signal that another thread takes is handled only when this one next wakes.
            while not self._stopped.done():
                wait([self._stopped], _SIGNAL_SECS)

    def _hung_up(self) -> None:
        # The signal also comes when a terminal is closed, and then it means what it says.
        if self._on_terminal and not sys.stderr.isatty():
            self.stop()
        else:
            self._lifecycle.reload()

    def _run(self) -> None:
        try:
            asyncio.run(self._lifecycle.run(self._stop_asked, self._on_start))
            self._stopped.set_result(None)
        except BaseException as error:  # noqa: BLE001 (it is raised again on the main thread)
            (self._stopped if self._started.done() else self._started).set_exception(error)
        finally:
            self._warm.set()

    def _on_start(self, serving: Serving) -> None:
        serving.warm_up.add_done_callback(lambda _: self._warm.set())
        if not self._started.done():
            asyncio.get_running_loop().call_later(_SETTLED_SECS, footprint.started)
            self._started.set_result(serving.endpoint)
