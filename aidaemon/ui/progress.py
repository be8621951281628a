"""Shows how a long operation is getting on."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aidaemon.core.controls import printable

_LOG_EVERY_SECS = 2


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives an operation its `report`. On a terminal that is one line, redrawn and then wiped."""
    redraw = "\r\x1b[K" if sys.stderr.isatty() else ""
    shown, due_at = "", 0.0

    def report(line: str) -> None:
        nonlocal shown, due_at
        if line != shown and (redraw or time.monotonic() >= due_at):
            shown, due_at = line, time.monotonic() + _LOG_EVERY_SECS
            print(redraw + printable(line), end="" if redraw else "\n", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        print(redraw, end="", file=sys.stderr, flush=True)
