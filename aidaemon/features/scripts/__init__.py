"""Running skills' scripts and the model's commands in the sandbox."""

from aidaemon.engine.app import App
from aidaemon.features.jobs import Keeper
from aidaemon.features.scripts import pages
from aidaemon.features.scripts.consent import Consent
from aidaemon.features.scripts.files import SkillFiles
from aidaemon.features.scripts.finder import PlaceFinder
from aidaemon.features.scripts.launcher import Launcher
from aidaemon.features.scripts.named import Scripts
from aidaemon.features.scripts.needs import Setup
from aidaemon.features.scripts.notes import SkillNotes
from aidaemon.features.scripts.packages.environments import PACKAGES_FOLDER, Environments
from aidaemon.features.scripts.packages.installer import Installer
from aidaemon.features.scripts.runner import JobRunner
from aidaemon.features.scripts.secrets import Secrets
from aidaemon.features.scripts.tools.packages import InstallPackages
from aidaemon.features.scripts.tools.skill_file import ReadExecuteSkillFile
from aidaemon.features.scripts.tools.terminal import Terminal
from aidaemon.features.scripts.trials import Trials

__all__ = ["PACKAGES_FOLDER", "Scripts", "Secrets", "Setup", "SkillFiles", "Trials"]


def setup(app: App) -> None:
    config, db, library, machine = app.config, app.db, app.library, app.library.machine
    launcher, environments = Launcher(config), Environments(config.cache_dir)
    installer, consent = Installer(db, environments, launcher), Consent(db, launcher.sandbox)
    files = SkillFiles(config)
    places = PlaceFinder(config, machine, app.skills, files)
    runner = JobRunner(consent, installer, launcher, app.space)

    may_run = config.settings.skills.scripts != "off"
    app.operations.offer(Trials(config.state_dir / "trial", launcher, environments, may_run))
    app.operations.offer(Setup(library, installer))
    app.operations.offer(
        Scripts(config.state_dir, app.clock, app.skills, files, places, runner, app.file_marks)
    )
    app.pages.add(pages.SecretPages(app.operations.offer(Secrets(library))))
    app.hooks.checks.append(launcher.check)
    app.monitor.watched.append(launcher.sandbox.problems)
    app.monitor.own_checks.append(launcher.check)
    app.hooks.skill_notes.append(SkillNotes(machine, places, installer).standing)
    # What a skill has gathered must not pass to another that takes its name.
    library.after_removal += [consent.forget, places.forget, installer.forget]
    shared = (config.settings, places, consent, runner)
    if library.enabled:
        app.tools.add(ReadExecuteSkillFile(*shared, app.skills, files, app.artifacts, app.redactor))
    app.tools.add(Terminal(*shared, app.operations.offered(Keeper)), InstallPackages(*shared))
