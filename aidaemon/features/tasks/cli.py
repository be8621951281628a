"""aidaemon task ..."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Annotated

import typer

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.features import tasks as feature
from aidaemon.ui.output import AsJson, Yes, confirm, remark, show, show_json, show_rows
from aidaemon.ui.session import Kind, Paths, ProjectOrHere, Session, Unreachable, session

app = typer.Typer()

_LOOK_SECS = 0.1


@app.command()
def task(
    context: typer.Context,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="TEXT | list | show ID | resume ID | stop ID", help="What to do. Default: list."
        ),
    ] = None,
    project: ProjectOrHere = None,
    workflow: Annotated[str, typer.Option(help="Default: by the kind of task.")] = "",
    kind: Kind = "",
    path: Paths = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it and show the plan.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run a workflow in a project, or look at one that ran."""
    current = session(context)
    match words or ["list"]:
        case ["list"] | ["show" | "resume" | "stop", _] if dry_run or workflow or kind or path:
            raise InvalidInput("--dry-run, --workflow, --kind and --path go only with a new task.")
        case ["list"]:
            found = session(context, project or "").call(feature.operations.Tasks.list)
            show_rows(
                found,
                as_json,
                'There are none. Start one with: aidaemon task "..." --project NAME',
                ("id", "project", "kind", "status", "text"),
            )
        case ["show", number] if number.isdecimal():
            one = current.call(feature.operations.Tasks.show, int(number))
            show_json(one) if as_json else show("\n".join([one.text, "", *one.lines()]))
        case ["resume", number] if number.isdecimal():
            with current.daemon():
                _run(
                    current,
                    current.call(feature.operations.Tasks.resume, int(number)),
                    yes,
                    as_json,
                )
        case ["stop", number] if number.isdecimal():
            with current.daemon():
                one = current.call(feature.operations.Tasks.stop, int(number))
                show(f"Task {one.id} is {one.status}.")
        case ["show" | "resume" | "stop"] | ["show" | "resume" | "stop", _]:
            raise InvalidInput("Give the task's number. `aidaemon task list` shows them.")
        case text:
            current, given = session(context, project), (" ".join(text), workflow, kind, path or [])
            if dry_run:
                (show_json if as_json else _show_plan)(
                    current.call(feature.operations.Tasks.plan, *given)
                )
                return
            with current.daemon():
                _run(current, current.call(feature.operations.Tasks.start, *given), yes, as_json)


def _show_plan(plan: feature.operations.TaskPlan) -> None:
    show(_heading(plan))
    for number, step in enumerate(plan.steps, 1):
        skills = "picked" if step.skills is None else ", ".join(step.skills) or "none"
        show(f"{number}. {step.name}, by the agent {step.agent}. Skills: {skills}")


def _heading(plan: feature.operations.TaskPlan | feature.views.TaskView) -> str:
    kind = f"Its kind is {plan.kind}, because {plan.kind_reason}."
    notes = (f"Note: {warning}" for warning in plan.warnings)
    return "\n".join([f"Workflow {plan.workflow} in {plan.project}. {kind}", *notes])


def _run(current: Session, task: feature.views.TaskView, yes: bool, as_json: bool) -> None:
    again = f"`aidaemon task resume {task.id}`"
    remark(f"Task {task.id}: {_heading(task)}")
    try:
        task = _follow(current, task, yes, quiet=as_json)
    except Unreachable:
        raise AidaemonError(
            f"The daemon stopped. The task goes on at its next start, or with {again}."
        ) from None
    except InvalidInput as error:
        raise InvalidInput(f"{error} The task waits: go on with {again}.") from None
    except (KeyboardInterrupt, typer.Abort):
        with suppress(AidaemonError):
            current.call(feature.operations.Tasks.stop, task.id)
        remark(f"Stopped. {again} goes on.")
        raise
    if as_json:
        show_json(task)
    if task.status != "done":
        raise AidaemonError(f"Task {task.id} did not finish. {again} tries its last step again.")
    remark(f"Task {task.id} is done. For its skills: aidaemon task show {task.id}")


def _follow(
    current: Session, task: feature.views.TaskView, yes: bool, quiet: bool
) -> feature.views.TaskView:
    """Progress goes to standard error, and each step's result to standard output."""
    for index, step in enumerate(task.steps):
        remark(f"Step {step.number} of {len(task.steps)}: {step.name}, by the agent {step.agent}")
        while (now := task.steps[index]).status in ("running", "waiting"):
            if now.approval:
                agreed = confirm(now.approval.summary, yes)
                current.call(
                    feature.operations.Tasks.decide, now.approval.id, "once" if agreed else "no"
                )
            else:
                time.sleep(_LOOK_SECS)
            task = current.call(feature.operations.Tasks.show, task.id)
        if not quiet:
            show(f"{now.reply}\n")
        if now.status != "done":
            break
    return task
