"""Reading and searching the web."""

from aidaemon.engine.app import App
from aidaemon.features.web.fetch import WebFetch
from aidaemon.features.web.search import WebSearch
from aidaemon.net.guard import Fetcher


def setup(app: App) -> None:
    settings = app.config.settings
    fetcher = Fetcher(settings.network.allow_hosts)
    app.tools.add(WebFetch(fetcher))
    if settings.search.backend:
        app.tools.add(WebSearch(settings.search, fetcher))
