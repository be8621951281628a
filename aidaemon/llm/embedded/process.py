"""The child process, as the daemon sees it."""

import asyncio
import os
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Self

from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.protocol import Launch, Message, decode, encode

_LOG_TAIL_BYTES = 8192
_LOG_TAIL_LINES = 8

# An allowlist, because provider keys and bot tokens can have any name.
_INHERITED_VARIABLES = (
    *("HOME", "PATH", "TMPDIR", "LANG", "LC_*", "XDG_CACHE_HOME", "PYTHONHOME", "PYTHONUTF8"),
    *("HF_*", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_*", "*_CA_BUNDLE"),
    *("LD_LIBRARY_PATH", "DYLD_*", "GGML_*", "OMP_*", "*_VISIBLE_DEVICES"),
)


class ChildProcess:
    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._stdin = process.stdin
        self._stdout = process.stdout
        self._log_tail = asyncio.create_task(_keep_tail(process.stderr), name="embedded-model-log")

    @classmethod
    async def start(cls, launch: Launch) -> Self:
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "aidaemon.llm.embedded.child"),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=_child_environment(),
                start_new_session=True,  # Ctrl-C at the prompt must not unload the model.
            )
        except OSError as error:
            raise ModelError(
                f"Could not start a process for the embedded model: {error}. "
                "Check this machine's free memory and its limits on processes and open files."
            ) from error
        child = cls(process)
        # The pipe then stays open: the child exits when it closes, however the daemon ends.
        child._stdin.write(encode(launch))
        return child

    @property
    def running(self) -> bool:
        return self._process.returncode is None

    async def receive(self) -> Message | None:
        """The next message, or None once the child has ended."""
        line = await self._stdout.readline()
        return decode(line) if line.endswith(b"\n") else None

    async def describe_exit(self) -> str:
        status = await self._process.wait()
        ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        log = (await asyncio.shield(self._log_tail)).decode(errors="replace")
        lines = [line for line in log.splitlines() if line.strip()]
        return "\n  ".join([f"Its process {ending}.", *lines[-_LOG_TAIL_LINES:]])

    async def stop(self) -> None:
        # The child holds nothing worth saving, so there is no gentler stop to wait for.
        if self.running:
            with suppress(ProcessLookupError):
                self._process.kill()
        self._stdin.close()
        await self._process.wait()
        await asyncio.shield(self._log_tail)


async def _keep_tail(log: asyncio.StreamReader) -> bytes:
    """Read for as long as the child lives, because a full pipe would block llama.cpp."""
    tail = b""
    while chunk := await log.read(_LOG_TAIL_BYTES):
        tail = (tail + chunk)[-_LOG_TAIL_BYTES:]
    return tail


def _child_environment() -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name.upper(), pattern) for pattern in _INHERITED_VARIABLES)
    }
    return inherited | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        # The Xet downloader keeps a cache and logs of its own, outside our folder.
        "HF_HUB_DISABLE_XET": "1",
    }
