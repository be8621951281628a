"""Work that is done every so often."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.interval import IntervalTrigger

from aidaemon.core.errors import AidaemonError

log = logging.getLogger(__name__)

Job = Callable[[], Awaitable[object]]

_CLOCK_CHECK_SECS = 1


class _Every(IntervalTrigger):  # type: ignore[misc]
    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        """From now. APScheduler lists each missed run, which blocks for minutes after a jump."""
        return now + timedelta(seconds=self.interval_length)


class Timers:
    def __init__(self) -> None:
        # By default APScheduler skips a run that is a second late.
        self._scheduler = AsyncIOScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )

    def every(self, seconds: float, job: Job, *, now: bool = False) -> None:
        first = datetime.now(UTC) + timedelta(seconds=0 if now else seconds)
        trigger = _Every(seconds=seconds, timezone=UTC)
        self._scheduler.add_job(_run, trigger, [job], next_run_time=first)

    def soon(self, job: Job) -> None:
        self._scheduler.add_job(_run, args=[job])

    @contextmanager
    def running(self) -> Iterator[None]:
        self._scheduler.start()
        watch = asyncio.create_task(self._follow_the_clock_back())
        try:
            yield
        finally:
            watch.cancel()
            self._scheduler.shutdown(wait=False)

    async def _follow_the_clock_back(self) -> None:
        """APScheduler waits for a time of day, so a clock set back would halt it for as long."""
        while True:
            await asyncio.sleep(_CLOCK_CHECK_SECS)
            for job in self._scheduler.get_jobs():
                interval, now = getattr(job.trigger, "interval", None), datetime.now(UTC)
                if interval and job.next_run_time > now + interval:
                    job.modify(next_run_time=now)


async def _run(job: Job) -> None:
    try:
        await job()
    except asyncio.CancelledError:
        # The daemon is stopping, which APScheduler would log as the job's failure.
        return
    except AidaemonError as error:
        log.error("%s", error)
