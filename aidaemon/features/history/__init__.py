"""What was said before: recalling it, importing it, and erasing from it."""

from aidaemon.engine.app import App
from aidaemon.features.history.erasing import Erasing
from aidaemon.features.history.imports.operations import Imports
from aidaemon.features.history.imports.store import IMPORTED

__all__ = ["Erasing", "Imports", "setup"]


def setup(app: App) -> None:
    app.operations.offer(Imports(app.db, app.redactor))
    app.operations.offer(Erasing(app.db, app.eraser))
    app.hooks.holders.append(IMPORTED)
