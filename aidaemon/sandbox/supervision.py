"""The daemon's side of a job: starts the warden, keeps the output and the time."""

import asyncio
import codecs
import errno
import marshal
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

from aidaemon.core import trees
from aidaemon.core.errors import AidaemonError
from aidaemon.core.shares import give_way
from aidaemon.core.text import cut_mark
from aidaemon.sandbox.job import MB, Job, Outcome
from aidaemon.sandbox.plan import LEFT_BEHIND, JobPlan

STDOUT_CHARS, STDERR_CHARS = 24_000, 6_000
FLOOD_BYTES = 16 * MB
# What a background job prints at up to this many bytes a second does not count towards that.
STEADY_BYTES = 100_000
GRACE_SECS = 10
# An empty stand-in for the top package spares the warden its imports, which take 15 ms.
BOOT = """import sys
top = sys.modules["aidaemon"] = type(sys)("aidaemon")
top.__path__ = [sys.argv[1]]
from aidaemon.sandbox.warden import main
main()"""


class _Clipped:
    """The start and the end of a stream."""

    def __init__(self, chars: int) -> None:
        self._half = chars // 2
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head = self._tail = ""
        self._total = 0

    def add(self, data: bytes, final: bool = False) -> str:
        text = self._decoder.decode(data, final)
        self._total += len(text)
        room = self._half - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-self._half :]
        return text

    def text(self) -> str:
        self.add(b"", final=True)
        cut = self._total - len(self._head) - len(self._tail)
        gap = cut_mark(cut) if cut else ""
        return self._head + gap + self._tail


class _Warden(asyncio.SubprocessProtocol):
    def __init__(self, job: Job) -> None:
        self._on_output = job.on_output
        self._steady_bytes = STEADY_BYTES if job.background else 0
        self._received, self._received_at = 0.0, time.monotonic()
        self.output = {1: _Clipped(STDOUT_CHARS), 2: _Clipped(STDERR_CHARS)}
        self.flooded = False
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.process = cast(asyncio.SubprocessTransport, transport)
        self.stdin = cast(asyncio.WriteTransport, self.process.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        text = self.output[fd].add(data)
        if self._on_output:
            self._on_output(text)
        before, self._received_at = self._received_at, time.monotonic()
        forgiven = (self._received_at - before) * self._steady_bytes
        self._received = max(0, self._received - forgiven) + len(data)
        if self._received > FLOOD_BYTES:
            self.flooded = True
            self.stdin.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self.process.close()
        self.ended.set_result(None)

    async def stop(self) -> None:
        self.stdin.close()
        await asyncio.wait([self.ended], timeout=GRACE_SECS)
        if not self.ended.done():
            self.process.close()
            await asyncio.wait([self.ended], timeout=GRACE_SECS)


async def run_warden(
    make_plan: Callable[[], JobPlan],
    seconds: float,
    courier: int,
    job: Job,
) -> tuple[Outcome, str]:
    """How the job ended, and the short name of the limit that ended it, if one did."""
    warden = _Warden(job)
    report, reporter = os.pipe()
    try:
        await _start([reporter, courier], warden)
        try:
            give_way(warden.process.get_pid())
            # Made while the warden starts up.
            plan = await asyncio.to_thread(make_plan)
            warden.stdin.write(marshal.dumps(vars(plan)))
            in_time, _ = await asyncio.wait([warden.ended], timeout=seconds)
        finally:
            await warden.stop()
        # The line end makes sure that there is something to read.
        os.write(reporter, b"\n")
        limit = os.read(report, 100).decode(errors="replace").strip()
    finally:
        os.close(report)
        os.close(reporter)
    code = warden.process.get_returncode()
    if code is None or code < 0:
        # The warden was killed, and could not tidy up.
        await asyncio.to_thread(trees.remove, plan.scratch)
        code = 128 + signal.SIGKILL
    outcome = Outcome(code, warden.output[1].text(), warden.output[2].text())
    if warden.flooded:
        return outcome, "output"
    if not in_time:
        return outcome, "time"
    if limit in ("", LEFT_BEHIND) and _hit_file_limit(outcome):
        return outcome, plan.file_limit
    return outcome, limit


async def _start(descriptors: list[int], warden: _Warden) -> None:
    package = str(Path(__file__).parents[1])
    argv = [sys.executable, "-I", "-S", "-Xutf8", "-c", BOOT, package, *map(str, descriptors)]
    try:
        await asyncio.get_running_loop().subprocess_exec(
            lambda: warden, *argv, env={}, cwd="/", pass_fds=descriptors, start_new_session=True
        )
    except OSError as error:
        raise AidaemonError(
            f"Cannot start {sys.executable}: {error.strerror}. Restart aidaemon."
        ) from error


def _hit_file_limit(outcome: Outcome) -> bool:
    """For jobs that are not traced. Python ignores the signal, and reports the error instead."""
    complained = outcome.exit_code != 0 and os.strerror(errno.EFBIG) in outcome.stderr
    return complained or outcome.exit_code == 128 + signal.SIGXFSZ
