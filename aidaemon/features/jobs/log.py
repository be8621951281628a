"""A running job's output, between the moment it is printed and the moment it is stored."""

import asyncio

from aidaemon.core.secrets import Redactor
from aidaemon.core.text import well_formed
from aidaemon.features.jobs.job import LOG_CHARS


class Log:
    def __init__(self, redactor: Redactor) -> None:
        # Set once all that comes before the command, such as an install, is done.
        self.begun = asyncio.Event()
        self.mark = ""
        self.printed = 0
        self._unstored = ""
        # For each, an end that may yet become one of its secrets.
        self._held = {redactor: ""}

    def begin(self, own_secrets: Redactor) -> None:
        self._held = {own_secrets: "", **self._held}
        self.begun.set()

    def add(self, text: str, *, last: bool = False) -> None:
        """Redacted before it is cut, since half a secret would not be found."""
        text = well_formed(text)
        for redactor, held in self._held.items():
            text, held = redactor.split_off_start(held + text)
            text, self._held[redactor] = (text + held, "") if last else (text, held)
        self.printed += len(text)
        self._unstored = (self._unstored + text)[-LOG_CHARS:]

    def take(self) -> str:
        taken, self._unstored = self._unstored, ""
        return taken
