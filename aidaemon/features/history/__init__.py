"""What was said before: recalling it, importing it, and erasing from it."""

from aidaemon.engine.app import App
from aidaemon.features.history.imports.operations import Imports

__all__ = ["Imports", "setup"]


def setup(app: App) -> None:
    app.operations.offer(Imports(app.db, app.redactor))
