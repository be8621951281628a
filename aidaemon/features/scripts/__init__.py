"""Running skills' scripts and the model's commands in the sandbox."""

from aidaemon.engine.app import App
from aidaemon.features.scripts import pages
from aidaemon.features.scripts.files import SkillFiles
from aidaemon.features.scripts.launcher import Launcher
from aidaemon.features.scripts.needs import Setup
from aidaemon.features.scripts.packages import Packages
from aidaemon.features.scripts.runner import Runner
from aidaemon.features.scripts.secrets import Secrets
from aidaemon.features.scripts.tools.packages import InstallPackages
from aidaemon.features.scripts.tools.places import PlaceFinder
from aidaemon.features.scripts.tools.skill_file import ReadExecuteSkillFile
from aidaemon.features.scripts.tools.terminal import Terminal

__all__ = ["Secrets", "Setup"]


def setup(app: App) -> None:
    config, library = app.config, app.library
    launcher = Launcher(config)
    packages = Packages(config, app.db, launcher)
    runner = Runner(config, app.db, library.machine, launcher, packages, app.space)
    app.operations.offer(Setup(library, packages))
    app.pages.add(__file__, pages.routes(app.operations.offer(Secrets(library))))
    app.hooks.skill_notes.append(runner.standing)
    files = SkillFiles(config)
    if library.enabled:
        app.tools.add(ReadExecuteSkillFile(app.skills, files, runner, app.artifacts, app.redactor))
    places = PlaceFinder(app.skills, files, runner)
    app.tools.add(Terminal(places, runner), InstallPackages(places, runner))
