"""The pauses that a platform asks for. It counts by chat, and a call during one can lengthen it."""

from aidaemon.core.clock import Clock


class Cooldowns:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._spans: dict[str, tuple[float, float]] = {}

    def start(self, chat: str, seconds: float) -> None:
        now = self._clock()
        self._spans[chat] = (now, now + max(seconds, self.seconds_left(chat)))

    def seconds_left(self, chat: str) -> float:
        """None are left if the clock has gone back, which would otherwise lengthen the pause."""
        now, (start, end) = self._clock(), self._spans.get(chat, (0, 0))
        return end - now if start <= now < end else 0
