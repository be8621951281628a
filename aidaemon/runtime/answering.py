"""Takes one chat turn from the inbox to its reply, or to a question for the owner."""

import asyncio
import logging
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.agent.loop import Agent, Brief
from aidaemon.core.clock import Clock, Stopwatch
from aidaemon.core.disclosure import told
from aidaemon.core.errors import AidaemonError, Forbidden, RequestRejected
from aidaemon.core.events import ApprovalNeeded, Finished, LiveEvent, Started
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.trace import Ending
from aidaemon.core.turns import SILENT, Status, Turn, is_silent
from aidaemon.llm.models import Models
from aidaemon.operations.access import Access
from aidaemon.operations.routing import RoutingOperations
from aidaemon.runtime.approvals import Approvals
from aidaemon.runtime.attachments import Attachments
from aidaemon.runtime.briefing import Briefing
from aidaemon.runtime.feed import Feed
from aidaemon.runtime.journal import Journal
from aidaemon.runtime.replies import Replies
from aidaemon.runtime.reporting import Reporter
from aidaemon.runtime.saying import joined
from aidaemon.runtime.summaries import Summaries
from aidaemon.store import activations, conversations
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 5

_Outcome = Finished | ApprovalNeeded


class Running:
    """The turns under way, so that they can be stopped."""

    def __init__(self) -> None:
        self.turns: dict[int, tuple[Turn, asyncio.Task[_Outcome]]] = {}

    def stop(self, conversation_id: int, actor: Actor) -> bool:
        if conversation_id not in self.turns:
            return False
        turn, task = self.turns[conversation_id]
        if turn.message.actor.person != actor.person:
            actor.require_owner("stop someone else's request")
        return task.cancel()


@dataclass(frozen=True)
class Answering:
    db: Database
    clock: Clock
    redactor: Redactor
    access: Access
    models: Models
    agent: Agent
    attachments: Attachments
    briefing: Briefing
    approvals: Approvals
    replies: Replies
    summaries: Summaries
    routing: RoutingOperations
    feed: Feed
    running: Running
    timeout_secs: float

    async def answer(self, turn: Turn) -> None:
        stopwatch, journal = Stopwatch(), Journal(self.db, turn, self.redactor)
        work = asyncio.create_task(self._attempt(turn, journal))
        self.running.turns[turn.conversation_id] = (turn, work)
        try:
            await asyncio.wait([work])
        finally:
            del self.running.turns[turn.conversation_id]
            if work.cancel():
                await asyncio.wait([work])
        outcome = Finished("Stopped.", "stopped") if work.cancelled() else work.result()
        journal.close()
        turn.trace.total_ms += stopwatch.ms
        if isinstance(outcome, Finished):
            await self._finish(turn, journal, outcome)
        elif not turn.message.one_shot:
            await self.approvals.request(turn, outcome, journal.store_rest)
        else:
            text = (
                f"I didn't do this: {outcome.call.name} needs an owner's approval, which can't be "
                "given here. Ask again where it can, such as in `aidaemon chat`."
            )
            await self._finish(turn, journal, Finished(text, "cancelled"))

    async def _attempt(self, turn: Turn, journal: Journal) -> _Outcome:
        if turn.attempts and turn.message.one_shot:
            return Finished("The daemon was interrupted. Send the message again.", "failed")
        if turn.attempts > MAX_ATTEMPTS:
            text = (
                f"The daemon was interrupted {turn.attempts} times on this message, so I gave up."
            )
            return Finished(f"{text} Send it again, or put it another way.", "failed")
        if turn.message.firing and turn.message.firing.verbatim:
            return Finished(turn.message.text)
        self._show(turn, Started())
        try:
            await self._check_rights(turn.message.actor)
            await self.approvals.cancel_for(turn)
            # A first download, or a file during an outage, may outlast the turn's limit.
            await self.models.prepare()
            turn = await self.attachments.fetch(turn)
            async with asyncio.timeout(self.timeout_secs) as limit:
                return await self._run(turn, journal, limit)
        except TimeoutError:
            reached = f"the limit of {self.timeout_secs:g} s (turns.timeout_secs)"
            return Finished(f'I stopped at {reached}. Say "continue" to go on.', "limit")
        except AidaemonError as error:
            ending: Ending = "refused" if isinstance(error, RequestRejected) else "failed"
            if (said := told(turn.message.actor, error)) != str(error):
                log.warning("Turn %s: %s", turn.id, error)
            return Finished(f"I couldn't answer. {said}", ending)
        except Exception:  # The sender is owed a reply even when the fault is ours.
            log.exception("Turn %s failed", turn.id)
            return Finished("I couldn't answer, because of a bug. The log has details.", "failed")

    async def _check_rights(self, actor: Actor) -> None:
        """They may have been taken away while the message waited."""
        if actor.account:
            now = await self.db.read(self.access.actor, actor.account, actor.group)
            if now is None or (actor.is_owner and not now.is_owner):
                raise Forbidden("You no longer have the rights with which you asked this.")

    async def _run(self, turn: Turn, journal: Journal, limit: asyncio.Timeout) -> _Outcome:
        if not (turn.message.own_words or turn.message.quote):
            return Finished("I got nothing that I could read.", "refused")
        brief = await self.briefing.brief(turn)
        window = self.models.window_chars
        if brief.prompt.cuts_a_skill(window):
            turn.trace.warn("A skill was too long for this model, which saw only part of it.")
        if brief.request.size + len(brief.prompt.render(window)) > window:
            turn.trace.warn("Your message was too long for this model, which saw only part of it.")

        def show_progress(event: LiveEvent) -> None:
            self._show(turn, event)
            # An install has a limit of its own, and one that is cut off has to start again.
            if not limit.expired():
                limit.reschedule(asyncio.get_running_loop().time() + self.timeout_secs)

        with closing(Reporter(show_progress, self.redactor)) as reporter:
            return await self._follow(turn, journal, brief, reporter)

    async def _follow(
        self, turn: Turn, journal: Journal, brief: Brief, reporter: Reporter
    ) -> _Outcome:
        async with aclosing(self.agent.run(replace(brief, report=reporter.report))) as events:
            while not isinstance(event := await anext(events), _Outcome):
                reporter.clear()
                await journal.record(event)
                for shown in journal.stream.after(event):
                    self._show(turn, shown)
        return event

    def _show(self, turn: Turn, event: LiveEvent) -> None:
        # Nobody waits for a schedule, and it may turn out to have nothing to say.
        if not turn.message.firing:
            self.feed.publish(turn, event)

    async def _finish(self, turn: Turn, journal: Journal, outcome: Finished) -> None:
        trace = turn.trace
        trace.ending = outcome.ending
        answered = outcome.ending == "answered"
        text = outcome.text
        if not answered:
            text = joined(journal.stream.unfinished, f"{text} {journal.work_done()}".strip())
        notes = [f"Note: {note}" for note in (*journal.doubts(), *trace.warnings)]
        if turn.message.firing and is_silent(text):
            text, notes = ("", notes) if journal.doubts() else (SILENT, [])

        def record(db: Connection) -> bool:
            journal.store_rest(db)
            if trace.routing_ms is not None:
                active, now = trace.active_skills, self.clock()
                carried = [s.id for s in active if s.cause not in ("pinned", "always", "scope")]
                # A schedule's run or a task's step is no part of what the person was talking about.
                if not (turn.message.firing or turn.message.step):
                    conversations.set_active_skills(db, turn.conversation_id, carried, now)
                activations.add(db, turn.seq, active, now)
            return True

        status: Status = "done" if outcome.ending in ("answered", "cancelled") else "failed"
        reply = joined(text, *notes)
        await self.replies.settle(replace(turn, status=status, reply=reply), record)
        log.info("Turn %s: %s in %.0f ms", turn.id, outcome.ending, trace.total_ms)
        if answered:
            await self.routing.learn_from(turn)
        if answered and trace.model_calls and turn.message.history is None:
            self.summaries.consider(turn.conversation_id)
