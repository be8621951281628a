"""Logging to standard error, with secrets taken out."""

import logging
import sys

from aidaemon.core.journal import on_journal, tell
from aidaemon.core.secrets import Redactor


class _Handler(logging.Handler):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__()
        self._redactor = redactor

    def emit(self, record: logging.LogRecord) -> None:
        try:
            tell(record.levelno, self._redactor.anything(self.format(record)))
        except (OSError, ValueError, TypeError):
            self.handleError(record)


def set_up_logging(level: str, redactor: Redactor) -> None:
    handler = _Handler(redactor)
    # The journal adds its own times, and a person at a terminal needs none.
    timed = not (sys.stderr.isatty() or on_journal())
    layout = "%(asctime)s %(levelname)s %(message)s" if timed else "%(levelname)s %(message)s"
    handler.setFormatter(logging.Formatter(layout))
    # Libraries stay at warnings: below that they log whole requests.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    set_log_level(level)


def set_log_level(level: str) -> None:
    logging.getLogger("aidaemon").setLevel(level.upper())
