"""Background work. It is all done by workers, and a timer only wakes one.

What there is to do is in the store, so a wake that is lost in a crash loses nothing.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Generic, TypeVar

from aidaemon.core.backoff import Backoff
from aidaemon.core.errors import AidaemonError

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)
Job = Callable[[], Awaitable[object]]

_BACKOFF = Backoff(2, 60)


class Workers(Generic[K]):
    """One task a key. It calls `work` until that returns False and no wake came meanwhile."""

    def __init__(self, name: str, work: Callable[[K], Awaitable[bool]], active: bool) -> None:
        self._name = name
        self._work = work
        self._active = active
        self._tasks: dict[K, asyncio.Task[None]] = {}
        self._woken: set[K] = set()

    def wake(self, key: K) -> None:
        if not self._active:
            return
        self._woken.add(key)
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._serve(key), name=f"{self._name} {key}")

    async def close(self, grace_secs: float = 0) -> None:
        """Let what is under way finish within the grace. The rest is in the store for next time."""
        self._active = False
        if tasks := list(self._tasks.values()):
            _, late = await asyncio.wait(tasks, timeout=grace_secs)
            for task in late:
                task.cancel()
            await asyncio.wait(tasks)

    async def _serve(self, key: K) -> None:
        failures = 0
        try:
            while key in self._woken:
                self._woken.discard(key)
                try:
                    more, failures = await self._work(key), 0
                except Exception as error:  # Whatever it was, stored work must not be abandoned.
                    bug = not isinstance(error, AidaemonError)
                    log.error("%s %s will try again: %s", self._name, key, error, exc_info=bug)
                    more, failures = True, failures + 1
                    await asyncio.sleep(_BACKOFF.after(failures))
                if more and self._active:
                    self._woken.add(key)
        finally:
            del self._tasks[key]


class Jobs:
    """Not `active` in a command that runs by itself, which leaves all such work to the daemon."""

    def __init__(self, active: bool) -> None:
        self._active = active
        self._all: list[Workers[Any]] = []
        self.by_name: dict[str, Job] = {}
        self._single = self.workers("The job", self._run)
        # The seconds between runs, by name.
        self.intervals: dict[str, float] = {}

    def workers(self, name: str, work: Callable[[K], Awaitable[bool]]) -> Workers[K]:
        self._all.append(workers := Workers(name, work, self._active))
        return workers

    def every(self, seconds: float, name: str, job: Job) -> None:
        """It runs when the daemon starts, too. Runs never overlap."""
        self.by_name[name], self.intervals[name] = job, seconds

    def start(self, name: str, job: Job) -> None:
        """Once, or until it has worked."""
        self.by_name[name] = job
        self.wake(name)

    def wake(self, name: str) -> None:
        self._single.wake(name)

    async def close(self) -> None:
        await asyncio.gather(*(workers.close() for workers in self._all))

    async def _run(self, name: str) -> bool:
        await self.by_name[name]()
        return False
