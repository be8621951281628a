"""Reading and searching the web."""

from aidaemon.engine.app import App
from aidaemon.features.web.fetch import ACCEPT_PAGES, MAX_PAGE_BYTES, PageReader, WebFetch
from aidaemon.features.web.search import WebSearch
from aidaemon.features.web.sites import FETCH_TOOL, site_need, sites_chosen
from aidaemon.net.guard import Fetcher

__all__ = [
    "ACCEPT_PAGES",
    "FETCH_TOOL",
    "MAX_PAGE_BYTES",
    "PageReader",
    "site_need",
    "sites_chosen",
]


def setup(app: App) -> None:
    settings = app.config.settings
    fetcher = Fetcher(settings.network.allow_hosts)
    app.tools.add(WebFetch(fetcher))
    if settings.search.backend:
        app.tools.add(WebSearch(settings.search, fetcher))
