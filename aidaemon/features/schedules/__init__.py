"""Reminders, recurring jobs and watches."""

from functools import partial

from aidaemon.engine.app import App
from aidaemon.features.schedules import pages
from aidaemon.features.schedules.commands import ScheduleCommands
from aidaemon.features.schedules.fields import MAX_NAME_CHARS
from aidaemon.features.schedules.lookup import MAX_SCHEDULES
from aidaemon.features.schedules.operations import Schedules
from aidaemon.features.schedules.origin import Reminder, ScheduledRun
from aidaemon.features.schedules.runs import ScheduleRuns
from aidaemon.features.schedules.scheduler import TICK_SECS, Scheduler
from aidaemon.features.schedules.starter import Starter
from aidaemon.features.schedules.tools import ScheduleTool
from aidaemon.features.schedules.watches.sources import Sources
from aidaemon.features.schedules.watches.watcher import Watcher
from aidaemon.features.scripts import Scripts
from aidaemon.features.web import PageReader
from aidaemon.net.guard import Fetcher
from aidaemon.store.erasing import OWN, Holder

__all__ = ["MAX_NAME_CHARS", "MAX_SCHEDULES", "Schedules", "setup"]

_HOLDERS = (
    Holder("schedules", "schedules", ("name", "text", "note", "watch"), at="set_at", in_use=True),
    Holder("schedules", "findings of schedules", ("finding",), at="found_at"),
    Holder(
        "baselines",
        "watched texts",
        ("seen", "untold"),
        where=f"EXISTS (SELECT 1 FROM schedules WHERE id = schedule_id AND {OWN})",
    ),
)


def setup(app: App) -> None:
    db, offer = app.db, app.operations.offer
    fetcher = Fetcher(app.config.settings.network.allow_hosts)
    sources = Sources(fetcher, PageReader(), partial(app.operations.offered, Scripts))
    schedules = offer(Schedules(db, app.clock, app.config.timezone, sources))
    starter = Starter(app.redactor, app.access, app.inbox, app.delivery)
    watcher = Watcher(db, app.redactor, starter, sources)
    runs = offer(ScheduleRuns(db, app.feed, starter, watcher))
    checks = app.jobs.workers("The watch", watcher.check_if_due)
    scheduler = Scheduler(db, app.clock, schedules, starter, checks)

    app.tools.add(ScheduleTool(schedules, app.library.enabled))
    app.commands.add(ScheduleCommands(schedules, runs))
    app.pages.add(pages.SchedulePages(schedules, runs), pages.MENU)
    app.origins.add("schedule", ScheduledRun(starter))
    app.origins.add("reminder", Reminder(starter))
    app.jobs.every(TICK_SECS, "schedules", scheduler.tick)
    app.hooks.holders.extend(_HOLDERS)
    app.hooks.after_link.append(scheduler.hand_over)
    app.hooks.after_restore.append(scheduler.skip_runs)
