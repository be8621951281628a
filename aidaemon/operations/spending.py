"""Counts tokens for the daily cap and for /cost."""

from collections import Counter
from datetime import datetime, tzinfo

from aidaemon.core.clock import DAY, Clock
from aidaemon.core.people import Actor
from aidaemon.core.trace import ModelCall
from aidaemon.store import usage
from aidaemon.store.database import Database


class Spending:
    def __init__(self, db: Database, clock: Clock, timezone: tzinfo) -> None:
        self._db = db
        self._clock = clock
        self._timezone = timezone
        self._day = self._midnight()
        self._today: Counter[str] = Counter()
        # Since the start, by provider, model and kind.
        self.tokens: Counter[tuple[str, ...]] = Counter()

    async def load(self) -> None:
        for total in await self._db.read(usage.totals, self._day):
            self._today[total.provider] += total.prompt_tokens + total.completion_tokens

    def spent_today(self, provider: str | None) -> int:
        self._roll_over()
        return self._today[provider] if provider else self._today.total()

    def record(self, call: ModelCall) -> None:
        self._roll_over()
        self._today[call.provider] += call.prompt_tokens + call.completion_tokens
        self.tokens[call.provider, call.model, "prompt"] += call.prompt_tokens
        self.tokens[call.provider, call.model, "completion"] += call.completion_tokens
        self._db.write_soon(usage.add, call, self._clock())

    async def totals(self, actor: Actor, days: int) -> list[usage.Total]:
        """By model, for today and the days before it."""
        actor.require_owner("see what was spent")
        await self._db.flush()
        return await self._db.read(usage.totals, self._midnight() - (days - 1) * DAY)

    def _roll_over(self) -> None:
        if (midnight := self._midnight()) != self._day:
            self._day, self._today = midnight, Counter()

    def _midnight(self) -> float:
        now = datetime.fromtimestamp(self._clock(), self._timezone)
        return now.replace(hour=0, minute=0, second=0, microsecond=0, fold=0).timestamp()
