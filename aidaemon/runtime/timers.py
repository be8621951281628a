"""Work that is done every so often."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from aidaemon.core.errors import AidaemonError

log = logging.getLogger(__name__)

Job = Callable[[], Awaitable[object]]


class Timers:
    def __init__(self) -> None:
        # By default APScheduler skips a run that is a second late.
        self._scheduler = AsyncIOScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )

    def every(self, seconds: float, job: Job, *, now: bool = False) -> None:
        first = datetime.now(UTC) + timedelta(seconds=0 if now else seconds)
        self._scheduler.add_job(_run, "interval", [job], seconds=seconds, next_run_time=first)

    def soon(self, job: Job) -> None:
        self._scheduler.add_job(_run, args=[job])

    @contextmanager
    def running(self) -> Iterator[None]:
        self._scheduler.start()
        try:
            yield
        finally:
            self._scheduler.shutdown(wait=False)


async def _run(job: Job) -> None:
    try:
        await job()
    except AidaemonError as error:
        log.error("%s", error)
