"""Passes on what a slow tool says of its progress, at a pace that people and channels can take."""

import asyncio
from collections.abc import Callable

from aidaemon.core.events import ToolProgress
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import one_line, printable, well_formed

_EVERY_SECS = 1
_MAX_CHARS = 200


class Reporter:
    """The first line goes out at once. Of those that follow too soon, the last one waits."""

    def __init__(self, show: Callable[[ToolProgress], None], redactor: Redactor) -> None:
        self._show = show
        self._redactor = redactor
        self._latest = self._shown = ""
        self._pause: asyncio.TimerHandle | None = None
        self._closed = False

    def report(self, line: str) -> None:
        if not self._closed:
            self._latest = line
            if self._pause is None:
                self._pass_on()

    def clear(self) -> None:
        """The call is over."""
        if self._pause:
            self._pause.cancel()
        if self._shown:
            self._show(ToolProgress(""))
        self._latest, self._shown, self._pause = "", "", None

    def close(self) -> None:
        self.clear()
        self._closed = True

    def _pass_on(self) -> None:
        self._pause = None
        # Redacted before it is cut, since half a secret would not be found.
        line = printable(one_line(self._redactor.anything(well_formed(self._latest)), _MAX_CHARS))
        if line != self._shown:
            self._shown = line
            self._show(ToolProgress(line))
            self._pause = asyncio.get_running_loop().call_later(_EVERY_SECS, self._pass_on)
