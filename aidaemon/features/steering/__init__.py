"""Trying routing out, and teaching and steering it."""

from aidaemon.engine.app import App
from aidaemon.features.steering.commands import RoutingCommands
from aidaemon.features.steering.operations import Routing


def setup(app: App) -> None:
    routing = app.operations.offer(
        Routing(app.db, app.library, app.router, app.search, app.examples, app.projects)
    )
    app.commands.add(RoutingCommands(routing, app.skills, app.feedback, app.conversations).all())
