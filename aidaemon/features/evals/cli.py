"""The `aidaemon skills` commands that test skills."""

from typing import Annotated

import typer

from aidaemon.core.errors import NotFound
from aidaemon.features import evals as feature
from aidaemon.ui.output import AsJson, remark, show, show_json
from aidaemon.ui.session import ProjectOrHere, session

app = typer.Typer(name="skills")


@app.command()
def test(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(help="Default: all that have tests.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Let their scripts run.")] = False,
    project: ProjectOrHere = None,
    as_json: AsJson = False,
) -> None:
    """Run skills' tests. This calls the model."""
    current, report = session(context, project), (lambda line: None) if as_json else show
    with current.daemon():
        results = current.call(feature.runner.EvalRunner.run, names or [], yes, report)
    if not results:
        raise NotFound("There are no tests. Add evals/eval_queries.json or evals/evals.json.")
    if as_json:
        show_json(results)
    passed = sum(result.passed for result in results)
    remark(f"{passed} of {len(results)} passed.")
    if passed < len(results):
        raise typer.Exit(1)


@app.command("save-case")
def save_case(
    context: typer.Context,
    turn_id: Annotated[str, typer.Argument(help="From `ask --json`, the log or the console.")],
    drop: Annotated[bool, typer.Option("--drop", help="Delete the saved case instead.")] = False,
) -> None:
    """Save a turn as a test case, and print it in the form of evals.json."""
    if drop:
        remark(session(context).call(feature.operations.Evals.drop, turn_id))
        return
    saved = session(context).call(feature.operations.Evals.save, turn_id)
    remark(saved.message)
    show_json(saved.case)
