"""Wakes each recurring job in its time."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.interval import IntervalTrigger

from aidaemon.engine.jobs import Jobs

_CLOCK_CHECK_SECS = 1


class _Every(IntervalTrigger):  # type: ignore[misc]
    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        """From now. APScheduler lists each missed run, which blocks for minutes after a jump."""
        return now + timedelta(seconds=self.interval_length)


@contextmanager
def ticking(jobs: Jobs, names: Iterable[str]) -> Iterator[None]:
    # By default APScheduler skips a run that is a second late.
    defaults = {"misfire_grace_time": None, "coalesce": True}
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults=defaults)

    # A plain function would be run on a thread.
    async def wake(name: str) -> None:
        jobs.wake(name)

    async def follow_the_clock_back() -> None:
        """APScheduler waits for a time of day, so a clock set back would halt it for as long."""
        while True:
            await asyncio.sleep(_CLOCK_CHECK_SECS)
            for timer in scheduler.get_jobs():
                if timer.next_run_time > (now := datetime.now(UTC)) + timer.trigger.interval:
                    timer.modify(next_run_time=now)

    for name in names:
        scheduler.add_job(wake, _Every(seconds=jobs.intervals[name], timezone=UTC), [name])
        jobs.wake(name)
    scheduler.start()
    watch = asyncio.create_task(follow_the_clock_back())
    try:
        yield
    finally:
        watch.cancel()
        scheduler.shutdown(wait=False)
