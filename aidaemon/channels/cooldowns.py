"""The pauses that a platform asks for. It counts by chat, and a call during one can lengthen it."""

from collections.abc import Iterator
from contextlib import contextmanager

from aidaemon.core.channels import RetryLater
from aidaemon.core.clock import Clock


class Cooldowns:
    def __init__(self, clock: Clock, reason: str) -> None:
        self._reason = reason
        self._clock = clock
        self._spans: dict[str, tuple[float, float]] = {}

    @contextmanager
    def observed(self, chat: str) -> Iterator[None]:
        """Around a call about the chat: refuses it during a pause, and notes one that it brings."""
        if left := self._seconds_left(chat):
            raise RetryLater(self._reason, left)
        try:
            yield
        except RetryLater as error:
            if error.seconds:
                now = self._clock()
                self._spans[chat] = (now, now + max(error.seconds, self._seconds_left(chat)))
            raise

    def _seconds_left(self, chat: str) -> float:
        """None are left if the clock has gone back, which would otherwise lengthen the pause."""
        now, (start, end) = self._clock(), self._spans.get(chat, (0, 0))
        return end - now if start <= now < end else 0
