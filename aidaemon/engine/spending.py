"""Counts tokens for the daily cap and for /cost."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta, tzinfo

from aidaemon.core.clock import Clock
from aidaemon.core.people import Actor
from aidaemon.core.trace import ModelCall
from aidaemon.store import usage
from aidaemon.store.database import Database
from aidaemon.store.usage import Total as Total


class Spending:
    def __init__(self, db: Database, clock: Clock, timezone: tzinfo) -> None:
        self._db = db
        self._clock = clock
        self._timezone = timezone
        # Earlier days are kept, since a clock that is put right returns to one.
        self._days: defaultdict[float, Counter[str]] = defaultdict(Counter)
        # Since the start, by provider, model and kind.
        self.tokens: Counter[tuple[str, ...]] = Counter()

    async def load(self) -> None:
        for total in await self._db.read(usage.totals, self._midnight(), self._midnight(1)):
            self._today[total.provider] += total.prompt_tokens + total.completion_tokens

    def spent_today(self, provider: str | None) -> int:
        return self._today[provider] if provider else self._today.total()

    def record(self, call: ModelCall) -> None:
        self._today[call.provider] += call.prompt_tokens + call.completion_tokens
        self.tokens[call.provider, call.model, "prompt"] += call.prompt_tokens
        self.tokens[call.provider, call.model, "completion"] += call.completion_tokens
        self._db.write_soon(usage.add, call, self._clock())

    async def totals(self, actor: Actor, days: int) -> list[usage.Total]:
        """By model, for today and the days before it."""
        actor.require_owner("see what was spent")
        await self._db.flush()
        return await self._db.read(usage.totals, self._midnight(1 - days), self._midnight(1))

    @property
    def _today(self) -> Counter[str]:
        return self._days[self._midnight()]

    def _midnight(self, days_ahead: int = 0) -> float:
        day = datetime.fromtimestamp(self._clock(), self._timezone) + timedelta(days_ahead)
        return day.replace(hour=0, minute=0, second=0, microsecond=0, fold=0).timestamp()
