"""Finding skills elsewhere, reviewing them and installing them."""

from aidaemon.engine.app import App
from aidaemon.features.installs.operations import Installs

__all__ = ["InstallActions", "Installs", "setup"]
from aidaemon.features.installs.actions import InstallActions


def setup(app: App) -> None:
    installs = app.operations.offer(Installs(app.config, app.library, app.clock))
    app.stack.push_async_callback(installs.close)
    app.operations.offer(installs.pins)
