"""Skills' tests: saving cases, and running them."""

from aidaemon.core.turns import Turn
from aidaemon.engine.app import App
from aidaemon.engine.commands.table import Command
from aidaemon.features.evals.operations import Evals
from aidaemon.features.evals.runner import EvalRunner
from aidaemon.features.learning.operations import Learning


def setup(app: App) -> None:
    evals = app.operations.offer(Evals(app.db))
    app.operations.offer(EvalRunner(app, app.operations.offered(Learning)))

    async def save_case(turn: Turn, argument: str) -> str:
        answer = await app.feedback.answer_for(turn, argument)
        return (await evals.save(turn.message.actor, answer.id)).message

    app.commands.add([Command("case", "Save the last answer as a test case", save_case)])
