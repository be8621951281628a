"""Finding skills elsewhere, reviewing them and installing them."""

from typing import TYPE_CHECKING

from aidaemon.core.clock import DAY
from aidaemon.engine.app import App
from aidaemon.engine.feed import Report
from aidaemon.features.installs.fetch.remote import Remote
from aidaemon.features.installs.operations import Installs
from aidaemon.features.installs.pages import InstallPages
from aidaemon.features.installs.pins import Pins
from aidaemon.features.installs.review import Review, diff_folders, render
from aidaemon.features.installs.staging import Staging
from aidaemon.features.installs.tools import InstallActions

if TYPE_CHECKING:
    from aidaemon.features.installs.fetch.downloader import Downloader
    from aidaemon.features.installs.fetch.registries import Registries

__all__ = ["InstallActions", "Installs", "Review", "diff_folders", "render", "setup"]


def setup(app: App) -> None:
    config, settings = app.config, app.config.settings
    keep_secs = DAY + settings.turns.approval_expiry_secs
    staging = Staging(config.state_dir / "staging", keep_secs, app.library)

    def downloader(report: Report) -> "Downloader":
        from aidaemon.features.installs.fetch.downloader import Downloader

        return Downloader(Remote(settings, report), staging.folder)

    def registries(report: Report) -> "Registries":
        from aidaemon.features.installs.fetch.registries import Registries

        cache = config.cache_dir / "registries"
        return Registries(settings.skills.registries, cache, app.clock, downloader(report))

    installs = app.operations.offer(Installs(app.library, staging, downloader, registries))
    app.operations.offer(Pins(app.library, downloader, staging))
    app.pages.add(InstallPages(installs, bool(settings.skills.registries)))
