"""Runs the command line in a fork of a process that has done the imports already.

Those are most of what a command costs. `Site.exec` and `Site.spawn` still start from nothing.
"""

import asyncio
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

from aidaemon.app import FEATURES
from aidaemon.cli import main

_FEATURES = [f"aidaemon.features.{name}" for name in FEATURES]
_context = multiprocessing.get_context("forkserver")
# Each fork imports the main module again, which is pytest's.
_context.set_forkserver_preload([__name__, "pytest", "aidaemon.daemon", *_FEATURES, "openai"])


async def run_forked(arguments, stdin):
    """Gives the exit code, the standard output and the standard error."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(stdin)
        given = (arguments, dict(os.environ), Path.cwd(), streams)
        process = _context.Process(target=_run, args=given)
        process.start()
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(process.sentinel, ended.set)
        try:
            await ended.wait()
        finally:
            loop.remove_reader(process.sentinel)
            process.kill()
            process.join()
        return process.exitcode, *(stream.read_bytes().decode() for stream in streams[1:])


def _run(arguments, environment, folder, streams):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for number, (stream, mode) in enumerate(zip(streams, "raa", strict=True)):
        with stream.open(mode) as file:
            os.dup2(file.fileno(), number)
    sys.stdin = os.fdopen(0)
    sys.argv = ["aidaemon", *arguments]
    main()
