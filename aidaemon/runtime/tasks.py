"""Stops a task, wherever its current step has got to."""

import asyncio
from dataclasses import dataclass

from aidaemon.core.errors import Conflict
from aidaemon.core.people import Actor
from aidaemon.operations.registry import Operations
from aidaemon.operations.taskpages import TaskPage
from aidaemon.runtime.answering import Running
from aidaemon.runtime.approvals import Approvals
from aidaemon.store import tasks

_LOOK_SECS = 0.02


@dataclass(frozen=True)
class TaskControl:
    operations: Operations
    running: Running
    approvals: Approvals

    async def stop(self, actor: Actor, task_id: int) -> TaskPage:
        """Returns once it has stopped."""
        actor.require_owner("stop a task by its number")
        page = await self.operations.tasks.show(actor, task_id)
        if page.status not in ("running", "waiting"):
            raise Conflict(f"Task {task_id} is not running: its status is {page.status}.")
        cancelled = None
        while page.status in ("running", "waiting"):
            turn = (await self.operations.db.read(tasks.latest_turns, task_id))[-1]
            under_way, _ = self.running.turns.get(turn.conversation_id, (None, None))
            if turn.approval:
                await self.approvals.cancel(turn.approval.id)
            elif under_way is None:
                # Only the inbox ends a turn, so a step that is queued must start first.
                self.operations.tasks.wake(turn.conversation_id)
            elif under_way.id == turn.id and under_way is not cancelled:
                self.running.stop(turn.conversation_id, actor)
                cancelled = under_way
            await asyncio.sleep(_LOOK_SECS)
            page = await self.operations.tasks.show(actor, task_id)
        return page
