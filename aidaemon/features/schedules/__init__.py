"""Reminders and recurring jobs."""

from aidaemon.engine.app import App
from aidaemon.features.schedules import pages
from aidaemon.features.schedules.commands import ScheduleCommands
from aidaemon.features.schedules.operations import Schedules
from aidaemon.features.schedules.origin import Reminder, ScheduledRun
from aidaemon.features.schedules.scheduler import TICK_SECS, Scheduler
from aidaemon.features.schedules.tools import ScheduleTool
from aidaemon.store.erasing import Holder


def setup(app: App) -> None:
    schedules = app.operations.offer(Schedules(app.db, app.clock, app.config.timezone))
    app.tools.add(ScheduleTool(schedules))
    app.commands.add(ScheduleCommands(schedules))
    app.pages.add(pages.SchedulePages(schedules), pages.MENU)
    app.origins.add("schedule", ScheduledRun(app.access, app.delivery))
    app.origins.add("reminder", Reminder(app.access, app.delivery))
    scheduler = Scheduler(
        app.db, app.clock, app.redactor, schedules, app.access, app.inbox, app.delivery
    )
    app.jobs.every(TICK_SECS, "schedules", scheduler.tick)
    app.hooks.holders.append(
        Holder("schedules", "schedules", ("name", "text", "note"), at="set_at", in_use=True)
    )
    app.hooks.after_link.append(scheduler.hand_over)
    app.hooks.after_restore.append(scheduler.skip_runs)
