"""Workflows in a project: a stored plan, and one turn for each step."""

from aidaemon.engine.app import App
from aidaemon.features.tasks.commands import TaskCommands
from aidaemon.features.tasks.control import TaskControl
from aidaemon.features.tasks.operations import Tasks
from aidaemon.features.tasks.steps import Steps


def setup(app: App) -> None:
    app.origins.add("task", steps := Steps(app.inbox))
    tasks = app.operations.offer(
        Tasks(
            app.config,
            app.db,
            app.library,
            app.projects,
            app.clock,
            lambda: app.models.window_chars,
            steps,
        )
    )
    app.operations.offer(TaskControl(app.db, tasks, app.inbox, app.runner, app.approvals))
    app.commands.add(TaskCommands(tasks, app.projects).all())
