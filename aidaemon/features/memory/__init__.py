"""Facts about people, and searching past conversations."""

from functools import partial

from aidaemon.engine.app import App
from aidaemon.features.history import Erasing, Recall
from aidaemon.features.memory import commands, pages
from aidaemon.features.memory.forgetting import FACTS
from aidaemon.features.memory.operations import Memory
from aidaemon.features.memory.prompt import further_facts, known_facts
from aidaemon.features.memory.tools import ForgetFact, RememberFact, SearchHistory

__all__ = ["Memory", "setup"]


def setup(app: App) -> None:
    memory = app.operations.offer(Memory(app.db, app.clock, app.eraser))
    app.hooks.holders.append(FACTS)
    app.tools.add(
        RememberFact(memory),
        ForgetFact(memory),
        SearchHistory(memory, app.operations.offered(Recall)),
    )
    app.commands.add(
        commands.MemoryCommands(memory, app.operations.offered(Erasing), app.config.timezone)
    )
    app.hooks.sections.append(partial(known_facts, app.db))
    app.hooks.asides.append(partial(further_facts, app.db))
    app.pages.add(pages.FactPages(memory), pages.MENU)
