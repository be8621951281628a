"""Counts what calls cost, and holds them to the daily limits."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from aidaemon.config.providers import Server
from aidaemon.core.clock import Stopwatch
from aidaemon.core.errors import LimitReached, ModelError
from aidaemon.core.trace import ModelCall
from aidaemon.llm.wire import Usage


class Meter(Protocol):
    def spent_today(self, provider: str | None) -> int: ...

    def record(self, call: ModelCall) -> None: ...


@dataclass
class Attempt:
    """One request. Until the server gives its usage, characters stand in for it."""

    purpose: str
    provider: str
    model: str
    sent: int
    written: int = 0
    usage: Usage | None = None
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    @property
    def call(self) -> ModelCall:
        usage = self.usage or Usage(estimated_tokens(self.sent), estimated_tokens(self.written))
        return ModelCall(
            self.purpose,
            self.provider,
            self.model,
            usage.prompt,
            usage.answer,
            self.stopwatch.ms,
            estimated=not self.usage,
            cached_tokens=min(usage.cached, usage.prompt),
        )


@dataclass(frozen=True)
class Budget:
    first: Server
    meter: Meter

    def check(self, server: Server) -> None:
        """The first provider's limit is on all spending; a fallback's is on its own."""
        for limited, counted_for in ((self.first, None), (server, server.name)):
            limit = limited.settings.daily_token_limit
            if limit and self.meter.spent_today(counted_for) >= limit:
                raise LimitReached(
                    f"The daily limit of {limit:,} tokens is used up. It resets at midnight; "
                    f"to go on now, raise {limited.section}.daily_token_limit."
                )

    @contextmanager
    def counting(self, attempt: Attempt) -> Iterator[Attempt]:
        """One that fails or is cut off counts too, unless the server did no work on it."""
        free = False
        try:
            yield attempt
        except ModelError as error:
            free = error.cost_nothing
            raise
        finally:
            if not free:
                self.meter.record(attempt.call)


def estimated_tokens(characters: int) -> int:
    return math.ceil(characters / 4)


def tokens(count: Any) -> int:
    """A server's count, within what can be stored and added up."""
    return min(max(int(count or 0), 0), 10**9)
