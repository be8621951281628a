"""aidaemon task ..."""

import time
import uuid
from contextlib import suppress
from typing import Annotated, Any

import typer

from aidaemon.cli.projects import or_here
from aidaemon.cli.session import Session, post, session
from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.store.lock import Endpoint
from aidaemon.ui.output import (
    AsJson,
    Yes,
    confirm,
    remark,
    show,
    show_json,
    show_records,
)
from aidaemon.ui.session import Kind, Paths, ProjectOrHere, Unreachable

_LOOK_SECS = 0.1


def task(
    context: typer.Context,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT | list | show ID | resume ID | stop ID")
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
            _list(current.old_call("tasks.list", project=project), as_json)
        case ["show", number] if number.isdecimal():
            _show(current.old_call("tasks.show", task_id=int(number)), as_json)
        case ["resume", number] if number.isdecimal():
            _run(current, "resume", {"task_id": int(number)}, yes, as_json)
        case ["stop", number] if number.isdecimal():
            with current.daemon() as endpoint:
                show(_stop(endpoint, int(number)))
        case ["show" | "resume" | "stop"] | ["show" | "resume" | "stop", _]:
            raise InvalidInput("Give the task's number. `aidaemon task list` shows them.")
        case text:
            asked = {"text": " ".join(text), "project": or_here(current, project)}
            given: dict[str, Any] = asked | {
                "workflow": workflow,
                "kind": kind,
                "paths": path or [],
            }
            if dry_run:
                _plan(current.old_call("tasks.plan", **given), as_json)
            else:
                _run(current, "start", given | {"origin": uuid.uuid4().hex}, yes, as_json)


def _list(pages: list[Any], as_json: bool) -> None:
    if as_json:
        show_json(pages)
    elif pages:
        columns = ("id", "project", "kind", "status", "text")
        show_records(columns, pages)
    else:
        remark('There are none. Start one with: aidaemon task "..." --project NAME')


def _show(page: Any, as_json: bool) -> None:
    if as_json:
        show_json(page)
        return
    from pydantic import TypeAdapter

    from aidaemon.features.tasks.reports import TaskPage

    show("\n".join([page["text"], "", *TypeAdapter(TaskPage).validate_python(page).lines()]))


def _plan(plan: Any, as_json: bool) -> None:
    if as_json:
        show_json(plan)
        return
    show(_heading(plan))
    for number, step in enumerate(plan["steps"], 1):
        skills = "picked" if step["skills"] is None else ", ".join(step["skills"]) or "none"
        show(f"{number}. {step['name']}, by the agent {step['agent']}. Skills: {skills}")


def _heading(plan: Any) -> str:
    kind = f"Its kind is {plan['kind']}, because {plan['kind_reason']}."
    notes = (f"Note: {warning}" for warning in plan["warnings"])
    return "\n".join([f"Workflow {plan['workflow']} in {plan['project']}. {kind}", *notes])


def _run(current: Session, action: str, given: dict[str, Any], yes: bool, as_json: bool) -> None:
    with current.daemon() as endpoint:
        page = _call(endpoint, action, given)
        again = f"`aidaemon task resume {page['id']}`"
        remark(f"Task {page['id']}: {_heading(page)}")
        try:
            page = _follow(endpoint, page, yes, as_json)
        except Unreachable:
            raise AidaemonError(
                f"The daemon stopped. The task goes on at its next start, or with {again}."
            ) from None
        except InvalidInput as error:
            raise InvalidInput(f"{error} The task waits: go on with {again}.") from None
        except (KeyboardInterrupt, typer.Abort):
            with suppress(AidaemonError):
                _stop(endpoint, page["id"])
            remark(f"Stopped. {again} goes on.")
            raise
    if as_json:
        show_json(page)
    if page["status"] != "done":
        raise AidaemonError(f"Task {page['id']} did not finish. {again} tries its last step again.")
    remark(f"Task {page['id']} is done. For its skills: aidaemon task show {page['id']}")


def _follow(endpoint: Endpoint, page: Any, yes: bool, quiet: bool) -> Any:
    """Progress goes to standard error, and each step's result to standard output."""
    total = len(page["steps"])
    for index in range(total):
        step = page["steps"][index]
        remark(f"Step {step['number']} of {total}: {step['name']}, by the agent {step['agent']}")
        while step["status"] in ("running", "waiting"):
            if approval := step["approval"]:
                answer = {"approve": confirm(approval["summary"], yes)}
                post(endpoint, f"/api/approvals/{approval['id']}", answer)
            else:
                time.sleep(_LOOK_SECS)
            page = _call(endpoint, "show", {"task_id": page["id"]})
            step = page["steps"][index]
        if not quiet:
            show(f"{step['reply']}\n")
        if step["status"] != "done":
            break
    return page


def _stop(endpoint: Endpoint, task_id: int) -> str:
    return str(post(endpoint, f"/internal/tasks/{task_id}/stop", {})["reply"])


def _call(endpoint: Endpoint, action: str, arguments: dict[str, Any]) -> Any:
    body = {"project": arguments.pop("project", ""), "arguments": arguments}
    return post(endpoint, f"/internal/operations/tasks.{action}", body)["result"]
