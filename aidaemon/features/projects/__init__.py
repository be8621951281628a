"""Working in a team's repository, as one of its agents."""

from aidaemon.engine.app import App
from aidaemon.features.projects.commands import ProjectCommands


def setup(app: App) -> None:
    app.commands.add(ProjectCommands(app.projects, app.conversations).all())
