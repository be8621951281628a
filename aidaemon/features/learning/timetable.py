"""When promotion is due. The stored last run says so: a timer would start over at a restart."""

from aidaemon.core.clock import Clock
from aidaemon.store import notes
from aidaemon.store.database import Database

_LAST_RUN = "promotion/last-run"


class Timetable:
    def __init__(self, db: Database, clock: Clock, interval_secs: float) -> None:
        self._db, self._clock, self.interval_secs = db, clock, interval_secs
        self._started_at = clock()
        self._known_last: float | None = None

    async def last_run(self) -> float | None:
        stored = await self._db.read(notes.get, _LAST_RUN)
        return float(stored) if stored else None

    async def note_run(self, at: float) -> None:
        await self._db.write(notes.put, _LAST_RUN, str(at))
        self._known_last = at

    async def is_due(self) -> bool:
        """Asked every second, as the clock may jump. Within the interval it reads nothing."""
        now = self._clock()
        if self._known_last and 0 <= now - self._known_last < self.interval_secs:
            return False
        self._known_last = last = await self.last_run()
        # Counting starts with the first daemon, and again if the clock was set back.
        if last is None or last > now:
            await self.note_run(min(now, self._started_at) if last is None else now)
            return False
        return now >= last + self.interval_secs
