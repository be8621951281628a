"""How a delegate's turn goes: within its parent's rights, and with no line to anyone."""

import glob
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from sqlite3 import Connection

from aidaemon.core.events import ApprovalNeeded, Finished
from aidaemon.core.messages import Message
from aidaemon.core.tools import ToolContext
from aidaemon.core.turns import Origin, Turn
from aidaemon.engine.agent.loop import Brief
from aidaemon.engine.agent.toolbox import Toolbox
from aidaemon.engine.origins import OriginHandler
from aidaemon.features.delegates.errands import Errands, Tree
from aidaemon.store import turns
from aidaemon.store.database import Database

KIND = "delegate"

_FRAME = (
    "[You are a delegate. Another assistant wrote this task, and only it will read your last "
    "message, so put the whole result there. Nobody can answer questions.]"
)
_ASKS = "A delegate needs this. "


@dataclass(frozen=True)
class Delegated(OriginHandler):
    db: Database
    errands: Errands
    tools: Toolbox
    max_tokens: int

    conversational = False
    own_history = True
    turn_kind = "scratch"
    # So a restore tells nobody of it. It ends with its parent.
    repeatable = True

    def frame(self, origin: Origin, text: str) -> str:
        return f"{_FRAME}\n\n{text}"

    async def brief(self, turn: Turn, usual: Callable[[Turn], Awaitable[Brief]]) -> Brief:
        errand, brief = self.errands.running[turn.id], await usual(turn)
        turn.trace.skills = [
            replace(skill, reason="its parent chose it") if skill.cause == "step" else skill
            for skill in turn.trace.skills
        ]
        decisions = {
            (call_id.removeprefix(turn.id), text.removeprefix(_ASKS)): agreed
            for (call_id, text), agreed in errand.tree.root.decisions.items()
            if call_id.startswith(turn.id)
        }

        async def revised(before: Brief) -> Brief:
            after = await brief.revised(before) if brief.revised else before
            return replace(after, context=await self._within(errand.parent, after.context))

        return replace(
            brief,
            context=await self._within(errand.parent, brief.context),
            progress=replace(brief.progress, decisions=decisions),
            revised=revised,
            halt=partial(self._halt, errand.tree),
            behind=_up_to_call(errand.parent),
        )

    def answer(self, turn: Turn, needed: ApprovalNeeded) -> None:
        """It is asked as the question of the message's own turn, and so by the same rules."""
        tree = self.errands.running[turn.id].tree
        tree.question = tree.question or ApprovalNeeded(
            replace(needed.call, id=turn.id + needed.call.id),
            replace(needed.question, text=_ASKS + needed.question.text),
        )

    async def _within(self, parent: ToolContext, own: ToolContext) -> ToolContext:
        """Made from the parent's, so that whatever binds the parent binds the delegate."""
        theirs = {t["name"] for t in await self.tools.schemas(parent.actor, parent.agent_tools)}
        wanted = {t["name"] for t in await self.tools.schemas(own.actor, own.agent_tools)}
        return replace(
            parent,
            actor=own.actor,
            agent_tools=[glob.escape(name) for name in sorted(theirs & wanted)],
            active_skills=own.active_skills,
            in_use=own.in_use,
            used_skills=own.used_skills,
            inherited_mark=own.inherited_mark,
            turn_id=own.turn_id,
            report=own.report,
        )

    async def _halt(self, tree: Tree) -> Finished | ApprovalNeeded | None:
        spent = out_of_tokens(await self.db.read(delegates_of, tree), self.max_tokens)
        return Finished(spent, "limit") if spent else tree.question


def delegates_of(db: Connection, tree: Tree) -> list[Turn]:
    return [turn for branch in turns.branches(db, tree.root.turn_id) for turn in branch.all_turns]


def out_of_tokens(delegates: Sequence[Turn], limit: int) -> str:
    """What to say, if they are."""
    if sum(turn.trace.tokens for turn in delegates) < limit:
        return ""
    return f"This message's delegates have used up their {limit:,} tokens (delegates.max_tokens)."


def _up_to_call(parent: ToolContext) -> Sequence[Message]:
    """Results that came after the task was written had no say in it."""
    last = max(at for at, message in enumerate(parent.messages) if message.tool_calls)
    return parent.messages[: last + 1]
