"""A command's way to the daemon: over HTTP if one is running, else in this process."""

import inspect
import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import typer

from aidaemon.cli.trust import load_or_ask
from aidaemon.core.errors import AidaemonError, AlreadyRunning
from aidaemon.core.journal import tell
from aidaemon.core.people import OWNER
from aidaemon.store import lock
from aidaemon.ui.output import remark
from aidaemon.ui.session import Operation, P, T, Unreachable

if TYPE_CHECKING:
    import asyncio

    from aidaemon.config.load import Config
    from aidaemon.engine.app import App

_START_OR_STOP_SECS = 60


class Session:
    is_lasting = False

    def __init__(self, config_path: Path | None, stack: ExitStack) -> None:
        self.config_path = config_path
        self.project = ""
        self._stack = stack
        # Within `daemon()`. If it stops, calls must fail, and not go on in this process.
        self._held: lock.Endpoint | None = None

    @cached_property
    def config(self) -> "Config":
        config = load_or_ask(self.config_path)
        for warning in config.warnings:
            tell(logging.WARNING, f"Warning: {warning}")
        return config

    @property
    def is_served(self) -> bool:
        holder = lock.holder(self.config.state_dir)
        return holder is not None and not holder.transient

    def call(self, operation: Operation[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        from aidaemon.engine import calls

        given = inspect.signature(operation).bind(None, None, *args, **kwargs).arguments
        report = given.pop("report", remark)
        given = {key: value for key, value in given.items() if key not in ("self", "actor")}
        name = calls.name_of(operation)
        if endpoint := self._held or self.running_daemon():
            body = {"arguments": given, "project": self.project}
            result = post(endpoint, f"/internal/operations/{name}", body, report)
        else:
            runner, app = self._own_app
            actor = app.projects.enter(OWNER, self.project)
            result = runner.run(app.operations.call(actor, name, given, report))
        return cast(T, calls.adapter(operation, "return").validate_python(result))

    @cached_property
    def _own_app(self) -> tuple["asyncio.Runner", "App"]:
        """It stays open until the command ends, so that its calls share what was loaded."""
        import asyncio

        from aidaemon.app import open_app
        from aidaemon.core.secrets import Redactor
        from aidaemon.engine.app import Options

        runner = self._stack.enter_context(asyncio.Runner())
        options = Options("command", lasting=self.is_lasting)
        opening = open_app(self.config, options, Redactor(self.config.secrets))
        app = runner.run(opening.__aenter__())
        self._stack.callback(lambda: runner.run(opening.__aexit__(None, None, None)))
        return runner, app

    def lasting(self) -> "Session":
        from aidaemon.cli.lasting import Lasting

        return Lasting(self.config_path, self._stack)

    def running_daemon(self) -> lock.Endpoint | None:
        deadline = time.monotonic() + _START_OR_STOP_SECS
        while (holder := lock.holder(self.config.state_dir)) and not holder.endpoint:
            if time.monotonic() > deadline:
                raise AidaemonError(f"The daemon (process {holder.pid}) is stuck. Restart it.")
            time.sleep(0.05)
        return holder.endpoint if holder else None

    @contextmanager
    def daemon(self) -> Iterator[lock.Endpoint]:
        """The running daemon, or one that lasts as long as the block."""
        with ExitStack() as stack:
            while not (endpoint := self.running_daemon()):
                from aidaemon.cli.host import Host

                try:
                    host = stack.enter_context(Host(self.config, transient=True))
                except AlreadyRunning:
                    continue
                host.wait_for_model()
            stack.callback(setattr, self, "_held", self._held)
            self._held = endpoint
            yield endpoint


def session(context: typer.Context) -> Session:
    found: Session = context.obj
    return found


def post(
    endpoint: lock.Endpoint,
    path: str,
    body: dict[str, Any],
    report: Callable[[str], None] = remark,
    secs: float | None = None,
) -> Any:
    """To a route under /internal, which sends its progress and then its result."""
    import http.client

    connection = http.client.HTTPConnection(endpoint.host, endpoint.port, timeout=secs)
    try:
        headers = {"Authorization": f"Bearer {endpoint.token}"}
        connection.request("POST", path, json.dumps(body, default=asdict), headers)
        response = connection.getresponse()
        if response.status != 200:
            kind = Unreachable if response.status == 503 else AidaemonError
            raise kind(json.load(response)["error"]["message"])
        for line in map(json.loads, response):
            if "result" in line:
                return line["result"]
            if "error" in line:
                raise AidaemonError(line["error"])
            report(line["report"])
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(f"The daemon at {endpoint.url} did not answer: {error}.") from error
    finally:
        connection.close()
    raise Unreachable(f"The daemon at {endpoint.url} stopped before it had answered.")
