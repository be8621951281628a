"""Workflows in a project: a stored plan, and one turn for each step."""

from aidaemon.engine.app import App
from aidaemon.features.projects import ProjectOverview
from aidaemon.features.tasks import pages
from aidaemon.features.tasks.commands import TaskCommands
from aidaemon.features.tasks.operations import Tasks
from aidaemon.features.tasks.steps import Steps
from aidaemon.store.erasing import Holder


def setup(app: App) -> None:
    projects, overview = app.projects, app.operations.offered(ProjectOverview)
    app.origins.add("task", steps := Steps(app.inbox))
    tasks = app.operations.offer(
        Tasks(app.db, app.clock, app.redactor, app.library, projects, overview, app.inbox, steps)
    )
    app.hooks.holders.append(Holder("tasks", "tasks", records=("plan",), at="created_at"))
    app.commands.add(TaskCommands(tasks, projects))
    app.pages.add(pages.TaskPages(tasks, projects, overview), pages.MENU)
