"""Calls a function in a child process, where it can't stall or exhaust the daemon.

The call is pickled, since the child trusts the daemon. The daemon does not trust the child, so
what comes back is lines of JSON, checked against a type. `child_main` is the other end.
"""

import asyncio
import json
import os
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from aidaemon.core import codec
from aidaemon.core.errors import AidaemonError

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

_MAX_MESSAGE_BYTES = 2**27
# A shorter message is decoded in less time than a thread would take.
_QUICK_BYTES = 2**16
_LOG_TAIL_BYTES = 8192
_LOG_TAIL_LINES = 8
# An allowlist, because provider keys and bot tokens can have any name.
_VARIABLES = (
    *("HOME", "PATH", "TMPDIR", "TZ", "LANG", "LC_*", "PYTHONHOME", "PYTHONUTF8"),
    *("LD_LIBRARY_PATH", "DYLD_*"),
)


class ChildEnded(Exception):
    """It crashed or was killed before it had answered. Its log may quote what it was given."""

    def __init__(self, status: int, log: str) -> None:
        ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        self.log = [line for line in log.splitlines() if line.strip()][-_LOG_TAIL_LINES:]
        super().__init__(f"Its process {ending}.")


class Child:
    """Lives until its function returns, it is stopped, or the daemon ends in whatever way."""

    def __init__(self, process: Process, error: type[AidaemonError]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._stdin, self._stdout = process.stdin, process.stdout
        self._error = error
        self._log_tail = asyncio.create_task(_keep_tail(process.stderr), name="child log")
        self.pid = process.pid

    @classmethod
    async def start(
        cls,
        function: str,
        *arguments: object,
        error: type[AidaemonError],
        env: Mapping[str, str] | None = None,
        own_session: bool = False,
    ) -> Self:
        """Call `function`, named as "module:name". Its AidaemonErrors come back as `error`."""
        inherited = variables(*_VARIABLES) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "aidaemon.core.child_main", function),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                limit=_MAX_MESSAGE_BYTES,
                env={**inherited, **(env or {})},
                start_new_session=own_session,
            )
        except OSError as cause:
            raise error(
                f"Could not start a process: {cause}. "
                "Check this machine's free memory and its limits on processes and open files."
            ) from cause
        child = cls(process, error)
        # The pipe then stays open: the child exits when it closes.
        child.send(arguments)
        return child

    @property
    def running(self) -> bool:
        return self._process.returncode is None

    def send(self, value: object) -> None:
        """For the function to `receive`."""
        self._stdin.write(pickle.dumps(value))

    async def receive(self, kind: "TypeForm[T]") -> T:
        """The next value that the function sends, or else the one that it returns."""
        line = await self._stdout.readline()
        if not line.endswith(b"\n"):
            status, log = await self._process.wait(), await asyncio.shield(self._log_tail)
            raise ChildEnded(status, log.decode(errors="replace"))
        if len(line) < _QUICK_BYTES:
            return self._decode(kind, line)
        return await asyncio.to_thread(self._decode, kind, line)

    def _decode(self, kind: "TypeForm[T]", line: bytes) -> T:
        message = json.loads(line)
        if "error" in message:
            raise self._error(message["error"])
        return cast(T, codec.adapter(cast(Any, kind)).validate_python(message["value"]))

    async def stop(self) -> None:
        # A child holds nothing worth saving, so there is no gentler stop to wait for.
        if self.running:
            with suppress(ProcessLookupError):
                self._process.kill()
        self._stdin.close()
        await self._stdout.read()
        await self._process.wait()
        await asyncio.shield(self._log_tail)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()


def variables(*patterns: str) -> dict[str, str]:
    """Those of the daemon's environment variables whose names match."""
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name.upper(), pattern) for pattern in patterns)
    }


async def _keep_tail(log: asyncio.StreamReader) -> bytes:
    """Read for as long as the child lives, because a full pipe would block it."""
    tail = b""
    while chunk := await log.read(_LOG_TAIL_BYTES):
        tail = (tail + chunk)[-_LOG_TAIL_BYTES:]
    return tail
