"""Trying routing out, and teaching and steering it."""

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
