"""Long operations that a caller follows by asking, the same way in a daemon and without one."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from aidaemon.core.errors import NotFound

_WAIT_SECS = 0.25
_KEPT_SECS = 600

Work = Callable[[Callable[[str], None]], Coroutine[Any, Any, object]]


@dataclass(frozen=True)
class JobState:
    done: bool
    progress: str = ""
    result: object = None


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, tuple[asyncio.Task[object], dict[str, str]]] = {}

    def start(self, work: Work) -> str:
        """`work` is given a function to which it reports its progress."""
        job, latest = secrets.token_hex(8), {"progress": ""}
        task = asyncio.create_task(work(lambda text: latest.update(progress=text)))
        self._jobs[job] = (task, latest)
        # Its caller may have gone away.
        task.add_done_callback(
            lambda _: task.get_loop().call_later(_KEPT_SECS, self._jobs.pop, job, None)
        )
        return job

    async def follow(self, job: str) -> JobState:
        """Waits a moment for the end. Raises what the work raised."""
        if job not in self._jobs:
            raise NotFound("That job is over, or the daemon was restarted. Start again.")
        task, latest = self._jobs[job]
        await asyncio.wait([task], timeout=_WAIT_SECS)
        if not task.done():
            return JobState(False, latest["progress"])
        self._jobs.pop(job, None)
        return JobState(True, result=task.result())

    async def close(self) -> None:
        tasks = [task for task, _ in self._jobs.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
