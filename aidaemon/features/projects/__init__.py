"""Working in a team's repository: its standards, knowledge, guidance and workflows."""

from functools import partial

from aidaemon.engine.app import App
from aidaemon.features.projects.commands import ProjectCommands
from aidaemon.features.projects.documents import Documents
from aidaemon.features.projects.operations import ProjectOverview, required_standards
from aidaemon.features.projects.prompt import reading_for
from aidaemon.features.projects.workflows import Workflow, WorkflowStep

__all__ = ["Documents", "ProjectOverview", "Workflow", "WorkflowStep", "required_standards"]


def setup(app: App) -> None:
    overview = app.operations.offer(
        ProjectOverview(app.config.settings, app.library, app.projects, app.skills, app.models)
    )
    app.library.project_parts.append(Documents)
    app.hooks.supplements.append(partial(reading_for, app.file_marks))
    app.commands.add(ProjectCommands(app.projects, overview, app.conversations))
