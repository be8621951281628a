"""Commands that outlive the turn which started them."""

from aidaemon.engine.app import App
from aidaemon.features.jobs import pages
from aidaemon.features.jobs.commands import JobCommands
from aidaemon.features.jobs.keeper import TIDY_SECS, Ending, Keeper
from aidaemon.features.jobs.log import Log
from aidaemon.features.jobs.news import ENDED, NOTICE, JobEnded, News, Notice
from aidaemon.features.jobs.operations import BackgroundJobs
from aidaemon.features.jobs.rules import Rules
from aidaemon.features.jobs.tools import JobTool
from aidaemon.store.erasing import Holder

__all__ = ["Ending", "Keeper", "Log"]


def setup(app: App) -> None:
    rules = Rules(app.origins, app.config.settings.sandbox.max_background, app.mode == "daemon")
    news = News(app.access, app.inbox)
    keeper = app.operations.offer(Keeper(app.db, app.clock, app.redactor, rules, news))
    app.stack.push_async_callback(keeper.close)
    jobs = app.operations.offer(BackgroundJobs(app.db, app.clock, keeper))
    app.tools.add(JobTool(jobs))
    app.commands.add(JobCommands(jobs))
    app.pages.add(pages.JobPages(jobs), pages.MENU)
    app.origins.add(ENDED, JobEnded())
    app.origins.add(NOTICE, Notice())
    app.jobs.every(TIDY_SECS, "background jobs", keeper.tidy)
    app.hooks.holders.append(Holder("jobs", "background jobs", ("command", "log"), at="started_at"))
    app.hooks.after_restore.append(keeper.after_restore)
