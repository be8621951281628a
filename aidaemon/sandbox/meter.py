"""The warden's watch on what a job takes of the disk."""

import _thread
import time

from aidaemon.core import trees
from aidaemon.core.reserve import spare
from aidaemon.sandbox import census
from aidaemon.sandbox.plan import JobPlan

_FASTEST_BYTES_PER_SEC = 4e9
_SHORTEST_SECS = 0.001
# Times as long as the last measuring took.
_REST = 10


class DiskMeter:
    """Free space is quick to read. Folders are not, so a thread measures those."""

    def __init__(self, plan: JobPlan, tick_secs: float) -> None:
        self.pids: set[int] = set()
        self._plan = plan
        self._tick_secs = tick_secs
        self._over = ""
        self._room = self._check()
        self._spare = self._spare_now()
        self._floor = min(0, self._spare) - plan.slack
        _thread.start_new_thread(self._measure, ())

    def exceeded(self) -> str:
        self._spare = self._spare_now()
        return self._over or ("reserve" if self._spare < self._floor else "")

    def pause(self) -> float:
        """Too short for a job to use up what is left."""
        secs = min(self._room, self._spare - self._floor) / _FASTEST_BYTES_PER_SEC
        return max(_SHORTEST_SECS, min(secs, self._tick_secs))

    def _spare_now(self) -> int:
        found = []
        for disk in self._plan.disks:
            try:
                found.append(spare(disk, self._plan.reserves))
            except OSError:
                continue  # A job on the host may have removed it.
        return min(found, default=0)

    def _measure(self) -> None:
        plan, due, before = self._plan, 0.0, self._spare
        while not self._over:
            time.sleep(self.pause())
            began = time.monotonic()
            if began < due and before - self._spare < self._room:
                continue
            before = self._spare
            for folder in plan.sizes:
                unnamed = census.deleted_files(self.pids) if folder == plan.scratch else 0
                plan.sizes[folder] = trees.size(folder) + unnamed
            self._room = self._check()
            due = began + (time.monotonic() - began) * _REST

    def _check(self) -> int:
        room, name = min(
            (most - sum(self._plan.sizes[folder] for folder in folders), name)
            for name, folders, most in self._plan.ceilings
        )
        self._over = name if room < 0 else ""
        return room
