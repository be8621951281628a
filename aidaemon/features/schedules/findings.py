"""What a run leaves for the next one."""

from dataclasses import replace
from sqlite3 import Connection

from aidaemon.core.marks import inherited
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import clip
from aidaemon.core.turns import SILENT, Turn
from aidaemon.features.schedules.store import Schedule
from aidaemon.store import turns

MAX_FINDING_CHARS = 4000
_MAX_RESULTS = 4


def with_finding(db: Connection, schedule: Schedule, turn: Turn, redactor: Redactor) -> Schedule:
    """After a run that has answered. One that found nothing at all leaves the last in place."""
    text = _in_silence(db, turn) if turn.reply == SILENT else turn.reply
    if not text:
        return schedule
    trace = turn.trace
    return replace(
        schedule,
        finding=clip(redactor.known(text), MAX_FINDING_CHARS),
        finding_mark=inherited([trace.mark, turn.message.as_message().untrusted]),
        finding_project=trace.work.project if trace.work else "",
        found_at=turn.received_at,
    )


def _in_silence(db: Connection, turn: Turn) -> str:
    """A model often gives the marker alone, so what it read is kept too."""
    said = clip(turn.trace.unsent, MAX_FINDING_CHARS // 2)
    results = [step for step in turns.steps(db, turn.seq) if step.role == "tool"]
    # By position, since the trace has one use for each result.
    uses = zip(results, turn.trace.tool_calls, strict=False)
    worked = [step for step, use in uses if use.outcome == "ok"]
    if results and not (worked or turn.message.quote):
        return ""
    read = [step.content for step in [s for s in worked if s.untrusted] or worked][-_MAX_RESULTS:]
    read = [turn.message.quote.text, *read] if turn.message.quote else read
    room = (MAX_FINDING_CHARS - len(said)) // (len(read) or 1) - 20
    return "\n\n".join(filter(None, [said, *(f"It read:\n{clip(text, room)}" for text in read)]))
