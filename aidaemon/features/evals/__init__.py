"""Skills' tests: saving cases, and running them."""

from aidaemon.core.turns import Turn
from aidaemon.engine.app import App
from aidaemon.engine.commands.table import Command
from aidaemon.features.evals.attempts import Attempts
from aidaemon.features.evals.operations import Evals
from aidaemon.features.evals.runner import EvalRunner
from aidaemon.features.learning import Learning
from aidaemon.ui.pages import Done, Visit


def setup(app: App) -> None:
    db, library, feedback = app.db, app.library, app.feedback
    attempts = Attempts(app.config.state_dir, db, library, app.inbox, app.feed)
    app.origins.add("test", attempts)
    app.jobs.start("leftovers of tests", attempts.clear_leftovers)
    learning = app.operations.offered(Learning)
    app.operations.offer(
        EvalRunner(
            db, library, app.search, app.router, app.models, app.redactor, learning, attempts
        )
    )
    evals = app.operations.offer(Evals(db))

    async def save_last(turn: Turn, argument: str) -> str:
        answer = await feedback.answer_for(turn, argument)
        return (await evals.save(turn.message.actor, answer.id)).message

    async def save_shown(visit: Visit) -> Done:
        return Done((await evals.save(visit.actor, visit["id"])).message)

    app.commands.add([Command("case", "Save the last answer as a test case", save_last)])
    app.pages.add(__file__, {"POST turn/save-case": save_shown})
