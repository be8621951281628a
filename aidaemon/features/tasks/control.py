"""Stops a task, wherever its current step has got to."""

import asyncio
from dataclasses import dataclass

from aidaemon.core.errors import Conflict
from aidaemon.core.people import Actor
from aidaemon.engine.approvals import Approvals
from aidaemon.engine.inbox import Inbox
from aidaemon.engine.runner import TurnRunner
from aidaemon.features.tasks import store as tasks
from aidaemon.features.tasks.operations import Tasks
from aidaemon.features.tasks.reports import TaskPage
from aidaemon.store.database import Database

_LOOK_SECS = 0.02


@dataclass(frozen=True)
class TaskControl:
    db: Database
    tasks: Tasks
    inbox: Inbox
    runner: TurnRunner
    approvals: Approvals

    async def stop(self, actor: Actor, task_id: int) -> TaskPage:
        """Returns once it has stopped."""
        actor.require_owner("stop a task by its number")
        page = await self.tasks.show(actor, task_id)
        if page.status not in ("running", "waiting"):
            raise Conflict(f"Task {task_id} is not running: its status is {page.status}.")
        cancelled = None
        while page.status in ("running", "waiting"):
            turn = (await self.db.read(tasks.latest_turns, task_id))[-1]
            under_way = self.runner.turn_in(turn.conversation_id)
            if turn.approval:
                await self.approvals.cancel(turn.approval.id)
            elif under_way is None:
                # Only the inbox ends a turn, so a step that is queued must start first.
                self.inbox.wake(turn.conversation_id)
            elif under_way.id == turn.id and under_way is not cancelled:
                self.runner.stop(turn.conversation_id, actor)
                cancelled = under_way
            await asyncio.sleep(_LOOK_SECS)
            page = await self.tasks.show(actor, task_id)
        return page
