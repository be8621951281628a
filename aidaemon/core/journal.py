"""Lines on standard error, each with its priority if that is systemd's journal."""

import logging
import os
import re
import sys

# As syslog numbers them, each with the lowest level that has it.
_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}
_DEBUG = 7


def on_journal() -> bool:
    """The variable alone won't do: a terminal that a unit started inherits it."""
    try:
        stream = os.fstat(sys.stderr.fileno())
    except (OSError, ValueError):
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def tell(level: int, text: str) -> None:
    if on_journal():
        priority = next((p for least, p in _PRIORITIES.items() if level >= least), _DEBUG)
        # The journal makes an entry of each line, and takes a NUL for the end of one.
        text = "\n".join(f"<{priority}>{line}" for line in re.split("[\n\r\0]", text))
    # Looked up each time, since the chat prompt swaps the stream to draw around it.
    print(text, file=sys.stderr, flush=True)
