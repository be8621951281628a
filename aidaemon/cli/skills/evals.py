"""The `aidaemon skills` commands that test skills."""

import json
from typing import Annotated, Any

import typer

from aidaemon.cli.projects import or_here
from aidaemon.cli.session import posting, session
from aidaemon.core.errors import NotFound
from aidaemon.ui.output import AsJson, remark, show, show_json
from aidaemon.ui.session import ProjectOrHere

app = typer.Typer()


@app.command()
def test(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(help="Default: all that have tests.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Let their scripts run.")] = False,
    project: ProjectOrHere = None,
    as_json: AsJson = False,
) -> None:
    """Run skills' tests. This calls the model."""
    results = []
    body = {"names": names or [], "yes": yes, "project": or_here(session(context), project)}
    with session(context).daemon() as endpoint, posting(endpoint, "/internal/evals", body) as lines:
        for line in lines:
            results.append(json.loads(line))
            if not as_json:
                show(_line(results[-1]))
    if not results:
        raise NotFound("There are no tests. Add evals/eval_queries.json or evals/evals.json.")
    if as_json:
        show_json(results)
    passed = sum(result["passed"] for result in results)
    remark(f"{passed} of {len(results)} passed.")
    if passed < len(results):
        raise typer.Exit(1)


def _line(result: dict[str, Any]) -> str:
    line = "{verdict}  {skill}, {kind}: {case}".format(
        verdict="pass" if result["passed"] else "FAIL", **result
    )
    if result["passed_without"] is not None:
        line += f" (without the skill: {'pass' if result['passed_without'] else 'fail'})"
    return line if result["passed"] else f"{line}\n      {result['detail']}"


@app.command("save-case")
def save_case(
    context: typer.Context,
    turn_id: str,
    drop: Annotated[bool, typer.Option("--drop", help="Delete the saved case instead.")] = False,
) -> None:
    """Save a turn as a test case, and print it in the form of evals.json."""
    if drop:
        remark(session(context).old_call("evals.drop", turn_id=turn_id))
        return
    saved = session(context).old_call("evals.save", turn_id=turn_id)
    remark(saved["message"])
    show_json(saved["case"])
