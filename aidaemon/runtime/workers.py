"""One task a key, alive only while that key has work."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from aidaemon.core.backoff import Backoff

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)

_BACKOFF = Backoff(2, 60)


class Workers(Generic[K]):
    """Calls `work` for a key again and again, until it returns False and no wake came meanwhile."""

    def __init__(self, name: str, work: Callable[[K], Awaitable[bool]]) -> None:
        self._name = name
        self._work = work
        self._tasks: dict[K, asyncio.Task[None]] = {}
        self._woken: set[K] = set()
        self._closed = False

    def wake(self, key: K) -> None:
        if self._closed:
            return
        self._woken.add(key)
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(self._serve(key), name=f"{self._name} {key}")

    async def close(self, grace_secs: float = 0) -> None:
        """Let what is under way finish within the grace. The rest is in the store for next time."""
        self._closed = True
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
                except Exception:  # Whatever went wrong, the stored work must not be abandoned.
                    log.exception("%s failed for %s, and will try again", self._name, key)
                    more, failures = True, failures + 1
                    await asyncio.sleep(_BACKOFF.after(failures))
                if more and not self._closed:
                    self._woken.add(key)
        finally:
            del self._tasks[key]
