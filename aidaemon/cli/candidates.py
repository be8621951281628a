"""aidaemon candidates ..."""

from typing import Annotated

import typer

from aidaemon.cli.projects import call_in
from aidaemon.cli.session import session
from aidaemon.ui.output import AsJson, Yes, remark, show, show_json, show_records
from aidaemon.ui.session import ProjectOrHere

app = typer.Typer(name="candidates")

Id = Annotated[int, typer.Argument(min=1, metavar="ID")]


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    """Review proposed skills and improvements."""
    if context.invoked_subcommand is None:
        list_candidates(context, as_json=as_json)


@app.command("list")
def list_candidates(
    context: typer.Context,
    decided: Annotated[bool, typer.Option("--all", help="Those decided on too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List those that are waiting."""
    rows = session(context).old_call("candidates.list", decided=decided)
    if as_json:
        show_json(rows)
    elif rows:
        columns = ("id", "kind", "status", "skill", "title")
        show_records(columns, rows)
    else:
        remark("None is waiting.")


@app.command("show")
def show_candidate(context: typer.Context, candidate: Id, as_json: AsJson = False) -> None:
    """Show one, with its evidence, checks and diff."""
    row = session(context).old_call("candidates.show", candidate_id=candidate)
    if as_json:
        show_json(row)
        return
    for key in ("title", "kind", "skill", "status", "proposer", "reason"):
        if row[key]:
            show(f"{key}: {row[key]}")
    for line in row["evidence"]:
        show(f"evidence: {line}")
    for check, found in row["checks"].items():
        show(f"check {check}: {found or 'passed'}")
    show(f"\n{row['diff']}")


@app.command()
def accept(context: typer.Context, candidate: Id, yes: Yes = False) -> None:
    """Apply one."""
    show(session(context).old_call("candidates.accept", candidate_id=candidate))


@app.command()
def reject(context: typer.Context, candidate: Id, yes: Yes = False) -> None:
    """Turn one down. It is not proposed again."""
    show(session(context).old_call("candidates.reject", candidate_id=candidate))


@app.command()
def add(
    context: typer.Context,
    kind: Annotated[str, typer.Argument(help="skill-improvement")],
    title: str,
    text: Annotated[str, typer.Argument(help="What to append to the skill.")],
    skill: Annotated[str, typer.Option(help="The skill to improve.")],
    project: ProjectOrHere = None,
    as_json: AsJson = False,
) -> None:
    """Propose an improvement to a skill."""
    if kind != "skill-improvement":
        raise typer.BadParameter("The only kind that can be added is skill-improvement.")
    row = call_in(context, project, "candidates.improve", title=title, text=text, skill=skill)
    if as_json:
        show_json(row)
    else:
        show(f"Candidate {row['id']} waits. To apply it: aidaemon candidates accept {row['id']}")
