"""Trying routing out, and teaching and steering it."""

from aidaemon.core.people import OWNER
from aidaemon.core.shares import on_behalf_of
from aidaemon.core.turns import Turn
from aidaemon.engine.app import App
from aidaemon.features.library import Skills
from aidaemon.features.steering.commands import RoutingCommands
from aidaemon.features.steering.operations import Prompts, Routing, Steering
from aidaemon.features.steering.pages import MENU, TrialPages


def setup(app: App) -> None:
    routing = app.operations.offer(
        Routing(app.db, app.library, app.router, app.search, app.examples, app.projects)
    )
    app.hooks.checks.append(routing.check)
    steering = Steering(app.db, app.library, app.skills, app.feedback)
    skills = app.operations.offered(Skills)
    app.commands.add(RoutingCommands(routing, steering, skills, app.feedback))
    prompts = Prompts(app.db, app.clock, app.briefer, app.models, app.redactor)
    app.pages.add(TrialPages(routing, prompts), MENU)
    if app.config.settings.skills.samples_a_day:
        _write_samples_after_answers(app)


def _write_samples_after_answers(app: App) -> None:
    """Not at a start or by a timer, since an idle daemon calls no model."""

    async def after_answer(turn: Turn) -> None:
        # It is the library's work, and no part of the asker's share.
        with on_behalf_of(OWNER):
            app.jobs.start("samples", app.search.write_samples)

    app.hooks.after_answer.append(after_answer)
