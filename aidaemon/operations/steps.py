"""Puts a task's steps into the inbox, each in the transaction that ends the one before."""

from collections.abc import Sequence
from sqlite3 import Connection

from aidaemon.core.marks import inherited
from aidaemon.core.messages import Message
from aidaemon.core.people import Actor
from aidaemon.core.text import clip
from aidaemon.core.turns import Address, Incoming, Turn
from aidaemon.core.work import Assignment, Step
from aidaemon.store import conversations, tasks, turns
from aidaemon.store.tasks import Task

_RESULTS_CHARS = 48_000


def queue_next(db: Connection, ended: Turn, now: float) -> None:
    step = ended.message.step
    going_on = step and step.number < step.total and ended.trace.ending == "answered"
    if going_on and step and (task := tasks.get(db, step.task)):
        address = conversations.get(db, ended.conversation_id).address
        queue(db, task, address, ended.message.actor, now)


def queue(db: Connection, task: Task, address: Address, actor: Actor, now: float) -> Turn:
    """The first step that has no answer yet."""
    plan, begun = task.plan, tasks.latest_turns(db, task.id)
    done = [turn for turn in begun if turn.trace.ending == "answered"]
    number, planned = len(done) + 1, plan.steps[len(done)]
    touched = (path for turn in begun for path in turn.trace.touched)
    used = (skill.id for turn in done for skill in turn.trace.active_skills)
    message = Incoming(
        address,
        actor,
        plan.text,
        event_id=f"task:{task.id}:{number}:{begun[-1].seq if begun else 0}",
        # In place of the chat's history: a reviewer should not take the work for its own.
        history=_results(begun),
        assignment=Assignment(
            plan.project, planned.agent, plan.kind, tuple(dict.fromkeys([*plan.paths, *touched]))
        ),
        step=Step(
            task.id,
            number,
            len(plan.steps),
            planned.name,
            planned.prompt,
            plan.kind_reason,
            planned.skills,
            tuple(dict.fromkeys(used)),
        ),
    )
    turn = turns.accept(db, message, "chat", now)
    tasks.add_turn(db, task.id, number, turn.seq)
    return turn


def _results(begun: Sequence[Turn]) -> tuple[Message, ...]:
    parts = []
    for turn in begun:
        trace, label = turn.trace, turn.message.step.label if turn.message.step else ""
        how = "Result of" if trace.ending == "answered" else "An attempt that did not finish, at"
        parts.append(f"[{how} {label}]\n{clip(turn.reply, _RESULTS_CHARS // len(begun))}")
        if skills := ", ".join(skill.name for skill in trace.active_skills):
            parts.append(f"Skills that it used: {skills}")
        if trace.touched:
            parts.append(f"Files that it touched: {', '.join(trace.touched)}")
    # What a web page said to one step may live on in its result.
    text, untrusted = "\n\n".join(parts), inherited(turn.trace.mark for turn in begun)
    return (Message("user", text, untrusted=untrusted),) if parts else ()
