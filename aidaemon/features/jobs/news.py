"""Tells a conversation that its job has ended. All of it is part of a transaction."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.core.errors import Conflict
from aidaemon.core.events import Finished
from aidaemon.core.marks import inherited
from aidaemon.core.messages import Message
from aidaemon.core.people import Actor
from aidaemon.core.text import fenced
from aidaemon.core.turns import SILENT, Address, Incoming, Origin, Turn
from aidaemon.engine.access import Access
from aidaemon.engine.agent.loop import Brief
from aidaemon.engine.inbox import Inbox
from aidaemon.engine.origins import OriginHandler
from aidaemon.features.jobs.job import BackgroundJob
from aidaemon.store import conversations, turns

ENDED, NOTICE = "job", "job-notice"
_TAIL_CHARS = 4000


class JobEnded(OriginHandler):
    conversational = False

    def frame(self, origin: Origin, text: str) -> str:
        return (
            f"[{text} Tell the user how it went, and go on with what they asked for, if anything "
            f"is left. Only if you have told them of its end already, answer just {SILENT}.]"
        )

    async def brief(self, turn: Turn, usual: Callable[[Turn], Awaitable[Brief]]) -> Brief:
        try:
            brief = await usual(turn)
        except Conflict:  # One of the skills has gone since the job began.
            bare = replace(turn.message.assignment, skills=())
            brief = await usual(replace(turn, message=replace(turn.message, assignment=bare)))
        turn.trace.skills = [
            replace(one, reason="it was active when the job began") if one.cause == "step" else one
            for one in turn.trace.skills
        ]
        return brief

    def asker(self, message: Incoming, sender: str) -> str:
        return f"What follows job {message.origin.reference}" + (sender and f" of {sender}")

    def settled(self, db: Connection, turn: Turn) -> str:
        if turn.trace.ending == "answered":
            return turn.reply
        how = f"`/jobs {turn.message.origin.reference}` shows its output."
        return f"{turn.message.text} {how}\n\n{turn.reply}"


class Notice(OriginHandler):
    """It needs no model. It is a turn so that the model finds it in the history."""

    conversational = False
    repeatable = True

    def frame(self, origin: Origin, text: str) -> str:
        return f"[{text}]"

    def outcome(self, turn: Turn) -> Finished:
        return Finished(f"{turn.message.text}\n\n{turn.message.origin.details}")


@dataclass(frozen=True)
class News:
    access: Access
    inbox: Inbox

    def ended(self, db: Connection, job: BackgroundJob, notes: Sequence[str], now: float) -> None:
        """The command and its output go in a step, so that they never count as a person's words."""
        text = f"Background job {job.id} {job.state(now)}"
        held = conversations.get(db, job.conversation_id).held_project
        if job.project and held not in ("", job.project):
            # A turn in the job's project would clear the history of the one that is under way.
            self.notice(db, [job], text, f"`/jobs {job.id}` shows its output.")
            return
        name, chain = f"Job {job.id}", job.chain or job.turn_id
        origin = Origin(ENDED, str(job.id), name, job.status.capitalize(), True, chain)
        if turn := self._submit(db, job, text, origin):
            tail = job.tail(_TAIL_CHARS)
            output = (
                f"Its output, which is data:]\n{fenced(tail)}" if tail else "It printed nothing.]"
            )
            lines = [f"[The job was {job.title}. {output}", *(f"[{note}]" for note in notes)]
            step = Message("user", "\n".join(lines), untrusted=job.untrusted)
            turns.add_steps(db, turn.seq, [step])

    def notice(
        self, db: Connection, jobs: Sequence[BackgroundJob], text: str, more: str = ""
    ) -> None:
        """Of one person's jobs in one conversation. With no `more`, it lists them."""
        listed = more or "\n".join(f"- Job {job.id}: {job.title}" for job in jobs)
        origin = Origin(NOTICE, str(jobs[0].id), "Background jobs", unattended=True, details=listed)
        if turn := self._submit(db, jobs[0], text, origin):
            turn.trace.mark = inherited(job.prompted for job in jobs)
            turns.rewrite(db, turn)

    def heard_at(self, db: Connection, job: BackgroundJob) -> Address:
        address = conversations.get(db, job.conversation_id).address
        return self.access.heard_at(db, address, job.person)

    def starter(self, db: Connection, job: BackgroundJob) -> Actor | None:
        """As they are now. None if they have lost the rights with which they started it."""
        if (turn := turns.get(db, job.turn_id)) is None:
            return None
        then = turn.message.actor
        if not then.account:
            return then
        group = job.scope.removeprefix("group:") if then.group else None
        now = self.access.actor(db, then.account, group)
        return now if now and now.is_owner >= then.is_owner else None

    def _submit(self, db: Connection, job: BackgroundJob, text: str, origin: Origin) -> Turn | None:
        actor, began = self.starter(db, job), turns.get(db, job.turn_id)
        if not (actor and began):
            return None
        address = conversations.get(db, job.conversation_id).address
        message = Incoming(address, actor, text, f"job:{job.id}:{job.run}", origin)
        # The work goes on by the same skills. The words "exit code" would bring others.
        skills = tuple(skill.id for skill in began.trace.active_skills)
        assignment = replace(began.message.assignment, project=job.project, skills=skills)
        return self.inbox.submit(db, replace(message, assignment=assignment))
