"""What there is of a reply while its turn runs."""

import asyncio
from contextlib import suppress

from aidaemon.core.events import LiveEvent, Retrying, Settled, TextDelta, ToolStarted


class Draft:
    def __init__(self) -> None:
        self.text = ""
        # The text came before a tool call, and gives way to what comes after.
        self._stale = False
        self._over = asyncio.Event()

    @property
    def is_over(self) -> bool:
        return self._over.is_set()

    def take(self, event: LiveEvent) -> None:
        match event:
            case TextDelta(more):
                self.text = more if self._stale else self.text + more
                self._stale = False
            case ToolStarted():
                self._stale = True
            case Retrying():
                self.text = ""
            case Settled():
                self._over.set()

    async def outlasts(self, seconds: float) -> bool:
        """Waits that long, unless the turn ends sooner."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._over.wait(), seconds)
        return not self.is_over
