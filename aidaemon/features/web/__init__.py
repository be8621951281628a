"""Reading and searching the web."""

from aidaemon.engine.app import App
from aidaemon.features.web.tools import web_tools
from aidaemon.net.guard import Fetcher


def setup(app: App) -> None:
    settings = app.config.settings
    app.tools.add(*web_tools(settings, Fetcher(settings.network.allow_hosts)))
