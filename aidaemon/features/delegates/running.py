"""Runs a delegate's turn inside its parent's tool call, and makes that call's result."""

from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.events import ChildAsks
from aidaemon.core.tools import ToolContext, ToolResult
from aidaemon.core.trace import ToolOutcome
from aidaemon.engine.runner import TurnRunner
from aidaemon.features.delegates.errands import Errands
from aidaemon.features.delegates.starting import Starter
from aidaemon.store import turns
from aidaemon.store.database import Database


@dataclass(frozen=True)
class Delegates:
    db: Database
    runner: TurnRunner
    errands: Errands
    starter: Starter

    def may_start(self, context: ToolContext) -> bool:
        return self.errands.depth_of(context.turn_id) < self.starter.settings.max_depth

    async def run(
        self, context: ToolContext, task: str, skills: Sequence[str], agent: str
    ) -> ToolResult:
        with self.errands.called(context) as errand:
            turn = await self.starter.started(errand, task, skills, agent)
            if turn.status == "waiting":
                async with self.errands.place_for(turn.id, errand):
                    # Something may have been erased from it while it waited.
                    now = await self.db.read(turns.get, turn.id)
                    await self.runner.run(now or turn)
            if result := await self.db.read(_result, turn.id):
                return result
            assert errand.tree.question
            raise ChildAsks(errand.tree.question)


def _result(db: Connection, turn_id: str) -> ToolResult | None:
    """None while it rests."""
    turn = turns.get(db, turn_id)
    assert turn
    if turn.status == "waiting":
        return None
    trace, steps = turn.trace, turns.steps(db, turn.seq)
    text = f"Error: the delegate did not finish. It said:\n\n{turn.reply}"
    outcome: ToolOutcome = "error"
    if trace.ending == "answered":
        # The reply starts with what it said on its way.
        has_ending = steps and steps[-1].role == "assistant" and not steps[-1].tool_calls
        text, outcome = steps[-1].content if has_ending else turn.reply, "ok"
    if any(use.outcome == "unknown" for use in trace.tool_calls):
        # So that the user hears of it too, whatever the model makes of the answer.
        text, outcome = turn.reply, "unknown"
    return ToolResult(
        text,
        outcome,
        untrusted=trace.mark,
        artifacts=tuple(trace.artifacts),
        touched=tuple(trace.touched),
    )
