"""The pauses that a platform asks for. It counts by chat, and a call during one can lengthen it."""

import time

from aidaemon.core.clock import Clock


class Cooldowns:
    def __init__(self) -> None:
        # A platform puts the daemon's own here when it starts to run.
        self.clock: Clock = time.monotonic
        self._spans: dict[str, tuple[float, float]] = {}

    def start(self, chat: str, seconds: float) -> None:
        now = self.clock()
        self._spans[chat] = (now, now + max(seconds, self.seconds_left(chat)))

    def seconds_left(self, chat: str) -> float:
        """None are left if the clock has gone back, which would otherwise lengthen the pause."""
        now, (start, end) = self.clock(), self._spans.get(chat, (0, 0))
        return end - now if start <= now < end else 0
