"""Shows how a long operation is getting on."""

import sys
import time
from collections.abc import Callable
from typing import Any

from aidaemon.core.controls import printable

_LOG_EVERY_SECS = 2


def followed(state_now: Callable[[], Any]) -> Any:
    """The job's result. On a terminal, progress is one line that is redrawn."""
    shown, shown_at = "", 0.0
    redraw = "\r\x1b[K" if sys.stderr.isatty() else ""
    try:
        while not (state := state_now())["done"]:
            due = redraw or time.monotonic() - shown_at > _LOG_EVERY_SECS
            if due and state["progress"] != shown:
                shown, shown_at = state["progress"], time.monotonic()
                print(redraw + printable(shown), end="" if redraw else "\n", file=sys.stderr)
                sys.stderr.flush()
    finally:
        print(redraw, end="", file=sys.stderr, flush=True)
    return state["result"]
