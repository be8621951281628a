"""A task as people see it, made from its plan and its turns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from sqlite3 import Connection

from aidaemon.core.assignments import Signals
from aidaemon.core.trace import SkillChoice
from aidaemon.core.turns import Approval, Turn
from aidaemon.features.projects import WorkflowStep
from aidaemon.features.tasks import store
from aidaemon.features.tasks.store import Task

_HOW = {"step": "named", "named": "named", "loaded": "read"}


@dataclass(frozen=True)
class SkillUse:
    name: str
    version: str
    source: str
    # "picked" by routing, "named" by the step or the user, or "read" by the agent itself.
    how: str
    reason: str


@dataclass(frozen=True)
class StepView:
    number: int
    name: str
    agent: str
    # pending, running, waiting, done, stopped or failed.
    status: str
    turn_id: str | None = None
    reply: str = ""
    approval: Approval | None = None
    skills: tuple[SkillUse, ...] = ()
    offered: tuple[str, ...] = ()
    work: Signals | None = None


@dataclass(frozen=True)
class TaskView:
    id: int
    text: str
    project: str
    workflow: str
    kind: str
    kind_reason: str
    # That of the last step that has begun.
    status: str
    created_at: float
    steps: tuple[StepView, ...]
    warnings: tuple[str, ...]

    def lines(self) -> Iterator[str]:
        """As Markdown, without the steps' results."""
        yield f"Task {self.id} in {self.project} ({self.status}), by the workflow {self.workflow}."
        yield f"Its kind is {self.kind}, because {self.kind_reason}."
        for step in self.steps:
            yield f"\n{step.number}. {step.name}, by the agent {step.agent}: {step.status}"
            for skill in step.skills:
                about = f"version {skill.version}, {skill.source}"
                why = skill.reason[:1].upper() + skill.reason[1:]
                yield f"   - {skill.name} ({about}): {skill.how}. {why}."
            if step.work and step.work.standards:
                yield f"   - Standards: {', '.join(step.work.standards)}"
            if step.work and step.work.left_out:
                yield f"   - No room for: {', '.join(step.work.left_out)}"
        for warning in self.warnings:
            yield f"\nNote: {warning}"


def view_of(db: Connection, task: Task) -> TaskView:
    plan, begun = task.plan, store.latest_turns(db, task.id)
    steps = tuple(
        _step(number, *pair) for number, pair in enumerate(zip_longest(plan.steps, begun), 1)
    )
    personal = {s.name: None for step in steps for s in step.skills if s.source == "personal"}
    warnings = (f"{name} is a personal skill: another machine won't have it." for name in personal)
    return TaskView(
        *(task.id, plan.text, plan.project, plan.workflow, plan.kind, plan.kind_reason),
        status=_status(begun[-1]) if begun else "stopped",
        created_at=task.created_at,
        steps=steps,
        warnings=(*plan.warnings, *warnings),
    )


def _step(number: int, planned: WorkflowStep, turn: Turn | None) -> StepView:
    if turn is None:
        return StepView(number, planned.name, planned.agent, "pending")
    trace = turn.trace
    return StepView(
        *(number, planned.name, planned.agent, _status(turn), turn.id, turn.reply, turn.approval),
        skills=tuple(map(_use, trace.active_skills)),
        offered=tuple(skill.name for skill in trace.skills if skill.outcome == "offered"),
        work=trace.work,
    )


def _use(skill: SkillChoice) -> SkillUse:
    how = _HOW.get(skill.cause, "picked")
    return SkillUse(skill.name, skill.version, skill.source, how, skill.reason)


def _status(turn: Turn) -> str:
    if turn.status in ("open", "waiting"):
        return "running" if turn.status == "open" else "waiting"
    if turn.trace.ending in ("stopped", "cancelled"):
        return "stopped"
    return "done" if turn.trace.ending == "answered" else "failed"
