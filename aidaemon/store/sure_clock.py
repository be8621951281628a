"""A time that has surely come, for deciding what is old enough to delete.

It moves only as the daemon runs. A jump, which is also what time spent off looks like, is believed
once the time of day has kept to it for a week of running.
"""

import json
from contextlib import suppress
from sqlite3 import Connection

from aidaemon.core.clock import DAY, Clock
from aidaemon.core.errors import StorageError
from aidaemon.store import notes
from aidaemon.store.database import Database

_KEY = "sure-clock"
_TRIAL_SECS = 7 * DAY


class SureClock:
    def __init__(self, db: Database, clock: Clock, steady_clock: Clock) -> None:
        self._db = db
        self._clock = clock
        self._steady_clock = steady_clock
        self._counted_until = steady_clock()
        # Until it is advanced, nothing is old.
        self._sure = 0.0

    def __call__(self) -> float:
        return min(self._sure, self._clock())

    async def advance(self) -> None:
        since, self._counted_until = self._counted_until, self._steady_clock()
        # A full disk must stop neither the pruning of files nor a shutdown.
        with suppress(StorageError):
            self._sure = await self._db.write(_advance, self._clock(), self._counted_until - since)


def _advance(db: Connection, now: float, running_secs: float) -> float:
    if stored := notes.get(db, _KEY):
        sure, on_trial, tried_secs = json.loads(stored)
    else:
        last = db.execute("SELECT received_at FROM turns ORDER BY seq DESC LIMIT 1").fetchone()
        sure, on_trial, tried_secs = last[0] if last else now, now, 0
    sure, on_trial = min(sure + running_secs, now), min(on_trial + running_secs, now)
    if (tried_secs := tried_secs + running_secs) >= _TRIAL_SECS:
        sure, on_trial, tried_secs = on_trial, now, 0
    notes.put(db, _KEY, json.dumps([sure, on_trial, tried_secs]))
    return float(sure)
