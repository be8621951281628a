"""Finds procedures in past turns, makes skills of them, and has changes reviewed."""

from aidaemon.engine.app import App
from aidaemon.features.learning.candidate_commands import CandidateCommands
from aidaemon.features.learning.candidates import Candidates
from aidaemon.features.learning.commands import LearningCommands
from aidaemon.features.learning.operations import Learning
from aidaemon.features.learning.tools import ProposeImprovement
from aidaemon.features.library import Skills

__all__ = ["Learning", "setup"]


def setup(app: App) -> None:
    candidates = app.operations.offer(
        Candidates(
            app.db,
            app.library,
            app.operations.offered(Skills),
            app.clock,
            lambda n: learning.teach_accepted(n),
        )
    )
    learning: Learning = app.operations.offer(
        Learning(
            app.config,
            app.db,
            app.clock,
            app.library,
            app.models,
            app.router,
            app.examples,
            candidates,
            app.delivery,
        )
    )
    app.commands.add([*CandidateCommands(candidates).all(), *LearningCommands(learning).all()])
    if app.library.enabled:
        app.tools.add(ProposeImprovement(app.skills, candidates))
    if learning.is_on:
        app.jobs.every(1, "promotion", learning.promote_if_due)
