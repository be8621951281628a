"""What was said before: recalling it, importing it, and erasing from it."""

from aidaemon.core.clock import DAY
from aidaemon.engine.app import App
from aidaemon.features.history.erasing import Erasing
from aidaemon.features.history.imports.operations import Imports, in_batches
from aidaemon.features.history.imports.store import IMPORTED, Said
from aidaemon.features.history.recall.indexer import Indexer
from aidaemon.features.history.recall.operations import Recall

__all__ = ["Erasing", "Imports", "Recall", "Said", "in_batches", "setup"]


def setup(app: App) -> None:
    settings = app.config.settings.memory
    indexer = Indexer(app.db, app.jobs, app.search, settings)
    app.jobs.every(DAY, "history", indexer.resume)
    app.hooks.after_answer.append(indexer.after_answer)
    recall = Recall(
        *(app.db, indexer, app.models, app.origins, app.redactor, app.clock),
        *(app.config.timezone, settings.recall),
    )
    app.hooks.asides.append(app.operations.offer(recall).aside)
    app.operations.offer(Imports(app.db, app.redactor, indexer.wake))
    app.operations.offer(Erasing(app.db, app.eraser))
    app.hooks.holders.append(IMPORTED)
