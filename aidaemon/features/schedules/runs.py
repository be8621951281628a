"""Runs a schedule now, when someone asks. Its next run stays where it was."""

from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from aidaemon.core.errors import Forbidden
from aidaemon.core.people import Actor
from aidaemon.core.turns import SILENT, Approval, Decision, Turn
from aidaemon.engine.feed import Feed
from aidaemon.features.schedules.lookup import find, require_idle
from aidaemon.features.schedules.origin import in_place_of_silence
from aidaemon.features.schedules.starter import OUTSIDE_CHAT, Starter
from aidaemon.features.schedules.store import Schedule
from aidaemon.features.schedules.watches.watcher import Watcher
from aidaemon.store import conversations
from aidaemon.store.database import Database


@dataclass(frozen=True)
class RunResult:
    status: Literal["answered", "silent", "failed", "waiting"]
    text: str
    approval: Approval | None = None

    @classmethod
    def of(cls, turn: Turn) -> "RunResult":
        if turn.approval:
            return cls("waiting", turn.approval.question, turn.approval)
        if turn.reply == SILENT:
            return cls("silent", in_place_of_silence(turn))
        return cls("answered" if turn.trace.ending == "answered" else "failed", turn.reply)


@dataclass(frozen=True)
class ScheduleRuns:
    db: Database
    feed: Feed
    starter: Starter
    watcher: Watcher

    async def run(self, actor: Actor, reference: str, stamp: str | None = None) -> RunResult:
        """Waits until it has ended, or needs an approval."""
        actor.require_owner("run a schedule from outside a chat")
        schedule = await self._find(actor, reference, everyone=True, stamp=stamp)
        conversation = await self.db.read(conversations.get, schedule.conversation_id)
        with self.feed.watch(conversation.address) as events:
            started = await self._start(schedule, OUTSIDE_CHAT)
            if isinstance(started, str):
                return RunResult("silent", started)
            return RunResult.of(await events.settled(started))

    async def decide(self, actor: Actor, approval_id: str, decision: Decision) -> RunResult:
        actor.require_owner("answer an approval")
        return RunResult.of(await self.starter.inbox.decide_and_wait(actor, approval_id, decision))

    async def start(self, asking: Turn, reference: str) -> str:
        """From a chat, where the run may have to wait for the command that asks for it."""
        schedule = await self._find(asking.message.actor, reference, everyone=False)
        started = await self._start(schedule, asking.conversation_id)
        return started if isinstance(started, str) else f"Running {schedule.name} now."

    async def _find(
        self, actor: Actor, reference: str, everyone: bool, stamp: str | None = None
    ) -> Schedule:
        schedule = await self.db.read(find, actor, reference, everyone, stamp)
        if not actor.may_read(schedule.scope):
            raise Forbidden("Only its maker can run a private schedule.")
        return schedule

    async def _start(self, schedule: Schedule, asked_in: int) -> Turn | str:
        if schedule.watch:
            return await self.watcher.check_now(schedule, asked_in)
        return await self.db.write(self._submit, schedule, asked_in)

    def _submit(self, db: Connection, schedule: Schedule, asked_in: int) -> Turn:
        """The schedule is not told, so a one-off is not used up, and a failure doesn't count."""
        require_idle(db, schedule)
        maker, inbox = self.starter.require_maker(db, schedule), self.starter.inbox
        inbox.require_room(db, maker)
        return inbox.submit(db, self.starter.message(db, schedule, maker, asked_in))
