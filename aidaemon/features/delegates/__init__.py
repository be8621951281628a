"""Delegates: turns that a model starts, each to do one task in a fresh context."""

from aidaemon.engine.app import App
from aidaemon.features.delegates.errands import Errands
from aidaemon.features.delegates.origin import KIND, Delegated
from aidaemon.features.delegates.running import Delegates
from aidaemon.features.delegates.starting import Starter
from aidaemon.features.delegates.tools import Delegate


def setup(app: App) -> None:
    settings = app.config.settings.delegates
    errands = Errands(settings.max_running)
    app.origins.add(KIND, Delegated(app.db, errands, app.tools, settings.max_tokens))
    starter = Starter(app.db, app.inbox, app.skills, app.projects, settings)
    app.tools.add(Delegate(Delegates(app.db, app.runner, errands, starter), app.library.enabled))
