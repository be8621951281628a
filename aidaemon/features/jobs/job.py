"""What is known of a background job, and how that is worded."""

import re
from dataclasses import dataclass
from typing import Literal

from aidaemon.core.marks import inherited
from aidaemon.core.text import one_line, printable, span

LOG_CHARS = 100_000

Status = Literal["running", "done", "failed", "stopped", "interrupted"]

_COLOUR_OR_MOVE = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
# Such as the earlier states of a progress bar.
_WRITTEN_OVER = re.compile(r"(?<![^\r\n])[^\r\n]*+\r(?=[^\r\n])")


@dataclass(frozen=True)
class BackgroundJob:
    """The migration explains the fields."""

    id: int
    conversation_id: int
    scope: str
    person: str
    project: str
    turn_id: str
    chain: str
    run: str
    command: str
    prompted: str
    started_at: float
    mark: str = ""
    status: Status = "running"
    exit_code: int | None = None
    cause: str = ""
    ended_at: float | None = None
    printed: int = 0
    # Empty in a list.
    log: str = ""

    @property
    def untrusted(self) -> str:
        return inherited([self.prompted, self.mark])

    @property
    def title(self) -> str:
        """The command as a span of code."""
        return f"`{printable(one_line(self.command, 100)).replace('`', chr(39))}`"

    def state(self, now: float) -> str:
        took = span((self.ended_at or now) - self.started_at)
        match self.status:
            case "running":
                return f"has been running for {took}."
            case "interrupted":
                return "was ended when the daemon stopped."
            case "stopped":
                return f"was stopped after {took}. {self.cause}".strip()
        if self.cause:
            return f"ended after {took}. {self.cause}"
        return f"ended with exit code {self.exit_code} after {took}."

    def line(self, now: float) -> str:
        return f"Job {self.id}, {self.title}, {self.state(now)}"

    def tail(self, chars: int) -> str:
        """As a terminal would show it, and unable to drive one."""
        text = printable(_WRITTEN_OVER.sub("", _COLOUR_OR_MOVE.sub("", self.log)).rstrip())
        is_cut = len(text) > chars or self.printed > LOG_CHARS
        return ("[… earlier output is left out …]\n" if is_cut else "") + text[-chars:]
