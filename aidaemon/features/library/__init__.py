"""Listing, loading, editing and checking skills, and going back to earlier versions."""

from aidaemon.engine.app import App
from aidaemon.features.installs import InstallActions
from aidaemon.features.installs.operations import Installs
from aidaemon.features.library.commands import SkillCommands
from aidaemon.features.library.editing import Editing
from aidaemon.features.library.lint import Lint
from aidaemon.features.library.tools import ActivateSkill, ManageSkills
from aidaemon.features.library.versions import Versions


def setup(app: App) -> None:
    versions = app.operations.offer(Versions(app.db, app.library, app.clock))
    app.operations.offer(Editing(app.library))
    app.operations.offer(Lint(app.library))
    app.commands.add(SkillCommands(app.library, app.skills, app.conversations).all())
    if app.library.enabled:
        installs = InstallActions(app.operations.offered(Installs))
        app.tools.add(
            ActivateSkill(app.skills, app.hooks.skill_notes),
            ManageSkills(app.skills, app.library, app.search, versions, installs),
        )
