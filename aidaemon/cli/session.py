"""A command's way to the daemon: over HTTP if one is running, else in this process."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from aidaemon.cli.trust import load_or_ask
from aidaemon.core.backoff import Temporary
from aidaemon.core.errors import AidaemonError, AlreadyRunning
from aidaemon.store import lock

if TYPE_CHECKING:
    from http.client import HTTPResponse

    from aidaemon.config.load import Config

_START_OR_STOP_SECS = 60


class Unreachable(AidaemonError, Temporary):
    """The daemon went away, and may or may not have taken the request."""


class Session:
    def __init__(self, config_path: Path | None) -> None:
        self.config_path = config_path

    @cached_property
    def config(self) -> "Config":
        config = load_or_ask(self.config_path)
        for warning in config.warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        return config

    def call(self, operation: str, /, **arguments: Any) -> Any:
        with self.calling() as call:
            return call(operation, **arguments)

    @contextmanager
    def calling(self) -> Iterator[Callable[..., Any]]:
        """For several operations in a row, which then share what was loaded."""
        if endpoint := self.running_daemon():
            path = "/internal/operations/"
            yield lambda name, /, **arguments: post(endpoint, path + name, {"arguments": arguments})
            return
        import asyncio

        from aidaemon.core.people import OWNER
        from aidaemon.operations.registry import open_operations

        with asyncio.Runner() as runner:
            opening = open_operations(self.config, time.time)
            operations = runner.run(opening.__aenter__())
            try:
                yield lambda name, /, **given: runner.run(operations.call(OWNER, name, given))
            finally:
                runner.run(opening.__aexit__(None, None, None))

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
            yield endpoint


def session(context: typer.Context) -> Session:
    found: Session = context.obj
    return found


def post(
    endpoint: lock.Endpoint, path: str, body: dict[str, Any], secs: float | None = None
) -> Any:
    with posting(endpoint, path, body, secs) as response:
        return json.load(response)


@contextmanager
def posting(
    endpoint: lock.Endpoint, path: str, body: dict[str, Any], secs: float | None = None
) -> Iterator["HTTPResponse"]:
    """For an answer that is read as it comes."""
    import http.client

    connection = http.client.HTTPConnection(endpoint.host, endpoint.port, timeout=secs)
    try:
        headers = {"Authorization": f"Bearer {endpoint.token}"}
        connection.request("POST", path, json.dumps(body), headers)
        response = connection.getresponse()
        if response.status != 200:
            kind = Unreachable if response.status == 503 else AidaemonError
            raise kind(json.load(response)["error"]["message"])
        yield response
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(f"The daemon at {endpoint.url} did not answer: {error}.") from error
    finally:
        connection.close()
