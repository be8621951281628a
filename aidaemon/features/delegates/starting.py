"""Stores the turn for a `delegate` call, once."""

from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.config.schema import DelegateSettings
from aidaemon.core.assignments import Assignment
from aidaemon.core.errors import Conflict
from aidaemon.core.marks import inherited
from aidaemon.core.text import counted
from aidaemon.core.tools import ToolContext
from aidaemon.core.turns import Incoming, Origin, Turn
from aidaemon.engine.inbox import Inbox
from aidaemon.engine.projects import Projects
from aidaemon.engine.skills import UsableSkills
from aidaemon.features.delegates.errands import Errand
from aidaemon.features.delegates.origin import KIND, delegates_of, out_of_tokens
from aidaemon.store import turns
from aidaemon.store.database import Database

_INSTEAD = "Do the task yourself."


@dataclass(frozen=True)
class Starter:
    db: Database
    inbox: Inbox
    skills: UsableSkills
    projects: Projects
    settings: DelegateSettings

    async def started(self, errand: Errand, task: str, skills: Sequence[str], agent: str) -> Turn:
        """A call that is made again gets the turn that it had, as that now stands."""
        context = errand.parent
        if found := await self.db.read(_started_by, context):
            return found
        agent = agent and self.projects.agent(agent).name
        chosen = [(await self.skills.for_model(context, name)).id for name in skills]
        return await self.db.write(self._submit, errand, task, tuple(dict.fromkeys(chosen)), agent)

    def _submit(
        self, db: Connection, errand: Errand, task: str, skills: tuple[str, ...], agent: str
    ) -> Turn:
        self._require_room(db, errand)
        context = errand.parent
        parent = turns.get(db, context.turn_id)
        assert parent
        work = parent.trace.work
        message = Incoming(
            parent.message.address,
            context.actor,
            task,
            _event_id(context),
            Origin(KIND, unattended=context.unattended, parent=parent.id),
            # Never routed: a `$name` in the task would pass for the user's own choice.
            assignment=Assignment(
                context.actor.project, agent or (work.agent if work else ""), skills=skills
            ),
        )
        turn = self.inbox.submit(db, message)
        turn.trace.mark = inherited(context.untrusted_sources)
        turns.checkpoint(db, turn, [], None)
        return turn

    def _require_room(self, db: Connection, errand: Errand) -> None:
        settings, others = self.settings, delegates_of(db, errand.tree)
        if errand.depth > settings.max_depth:
            raise Conflict(f"No delegate can be started here (delegates.max_depth). {_INSTEAD}")
        if len(others) >= settings.max_per_message:
            most = counted(settings.max_per_message, "delegate")
            raise Conflict(f"A message gets up to {most} (delegates.max_per_message). {_INSTEAD}")
        if spent := out_of_tokens(others, settings.max_tokens):
            raise Conflict(f"{spent} {_INSTEAD}")


def _started_by(db: Connection, context: ToolContext) -> Turn | None:
    children = (branch.turn for branch in turns.branches(db, context.turn_id))
    return next((one for one in children if one.message.event_id == _event_id(context)), None)


def _event_id(context: ToolContext) -> str:
    return f"{KIND}:{context.turn_id}:{context.call_id!a}"
