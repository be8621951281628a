"""Whether messages can come in on a channel. Being connected proves nothing; progress does."""

import logging
from typing import Literal

from aidaemon.core.clock import Clock
from aidaemon.core.secrets import Redactor

log = logging.getLogger(__name__)

QUIET_SECS = 150
STALLED_SECS = 900


class Vitals:
    def __init__(self, channel: str, clock: Clock, redactor: Redactor) -> None:
        self.channel = channel
        self.problem = ""
        self.refused = False
        self.restarts = 0
        self.has_worked = False
        self._clock = clock
        self._redactor = redactor
        self._progress_at = clock()

    def alive(self) -> None:
        if self.problem or not self.has_worked:
            log.info("%s is receiving", self.channel.capitalize())
        self.problem, self.refused, self.has_worked = "", False, True
        self._progress_at = self._clock()

    def trouble(self, reason: str) -> None:
        if (reason := self._redactor.anything(reason)) != self.problem:
            log.warning("%s: %s", self.channel.capitalize(), reason)
        self.problem = reason

    @property
    def quiet_secs(self) -> float:
        return self._clock() - self._progress_at

    @property
    def state(self) -> Literal["starting", "up", "down", "stalled"]:
        """Stalled means that a restart may help: it worked, and then stopped for no known cause."""
        if self.has_worked and not self.refused and self.quiet_secs > STALLED_SECS:
            return "stalled"
        if self.problem or self.quiet_secs > QUIET_SECS:
            return "down"
        return "up" if self.has_worked else "starting"
