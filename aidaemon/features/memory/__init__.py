"""Facts about people, noticing them, standing instructions, and the persona."""

from functools import partial

from aidaemon.engine.app import App
from aidaemon.features.history import Erasing, Recall
from aidaemon.features.memory import commands, pages, prompt
from aidaemon.features.memory.forgetting import FACTS
from aidaemon.features.memory.noticing import Noticer
from aidaemon.features.memory.operations import Memory
from aidaemon.features.memory.persona import MAX_CHARS as MAX_PERSONA_CHARS
from aidaemon.features.memory.persona import Persona
from aidaemon.features.memory.store import MAX_VALUE_CHARS
from aidaemon.features.memory.tools import ForgetFact, RememberFact, SearchHistory

__all__ = ["MAX_PERSONA_CHARS", "MAX_VALUE_CHARS", "Memory", "Persona", "setup"]

# For the log and `status`. A message always gets the file as it is then.
_PERSONA_CHECK_SECS = 60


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
    app.hooks.sections.append(partial(prompt.standing_instructions, app.db))
    app.hooks.sections.append((facts := prompt.KnownFacts(app.db)).section)
    app.hooks.asides.append(partial(prompt.own_instructions, app.db))
    app.hooks.asides.append(facts.further)
    app.pages.add(pages.FactPages(memory), pages.MENU)
    _set_up_persona(app, memory)
    _set_up_noticing(app)


def _set_up_persona(app: App, memory: Memory) -> None:
    persona = app.operations.offer(Persona(app.config, app.models))
    app.hooks.identities.append(persona.identity)
    app.hooks.checks.append(persona.check)
    app.monitor.watched.append(persona.problems)
    app.jobs.every(_PERSONA_CHECK_SECS, "persona", persona.look)
    app.pages.add(pages.PersonaPages(persona, memory), pages.PERSONA_MENU)


def _set_up_noticing(app: App) -> None:
    settings, zone = app.config.settings.memory, app.config.timezone
    noticer = Noticer(app.db, app.models, app.origins, app.redactor, settings, app.clock, zone)
    app.hooks.after_restore.append(noticer.skip_all)
    if noticer.is_on:
        app.hooks.after_submit.append(noticer.enqueue)
        app.jobs.every(noticer.interval_secs, "noticing", noticer.read_due)
