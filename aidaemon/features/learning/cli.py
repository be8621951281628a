"""aidaemon candidates ..., and the `aidaemon skills` commands for what is learnt from use."""

from __future__ import annotations

from typing import Annotated

import typer

from aidaemon.core.text import one_line
from aidaemon.features import learning as feature
from aidaemon.ui.output import (
    AsJson,
    Yes,
    local_time,
    remark,
    show,
    show_json,
    show_rows,
)
from aidaemon.ui.session import ProjectOrHere, session

app = typer.Typer()
app.add_typer(_candidates := typer.Typer(name="candidates"))
app.add_typer(_skills := typer.Typer(name="skills"))

Id = Annotated[int, typer.Argument(min=1, metavar="ID", help="As `candidates list` shows it.")]


@_candidates.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    """Review proposed skills and improvements."""
    if context.invoked_subcommand is None:
        list_candidates(context, as_json=as_json)


@_candidates.command("list")
def list_candidates(
    context: typer.Context,
    decided: Annotated[bool, typer.Option("--all", help="Those decided on too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List those that are waiting."""
    rows = session(context).call(feature.candidates.Candidates.list, decided=decided)
    show_rows(rows, as_json, "None is waiting.", ("id", "kind", "status", "skill", "title"))


@_candidates.command("show")
def show_candidate(context: typer.Context, candidate: Id, as_json: AsJson = False) -> None:
    """Show one, with its evidence, checks and diff."""
    row = session(context).call(feature.candidates.Candidates.show, candidate)
    if as_json:
        show_json(row)
        return
    for key in ("title", "kind", "skill", "project", "status", "author", "reason", "obstacle"):
        if value := getattr(row, key):
            show(f"{key}: {value}")
    for line in row.evidence:
        show(f"evidence: {line}")
    for check, found in row.checks.items():
        show(f"check {check}: {found or 'passed'}")
    show(f"\n{row.diff}")
    if row.outdated:
        remark(f"To renew it: aidaemon candidates renew {row.id}")
    elif row.writes_to:
        remark(f"To write this to {row.writes_to}: aidaemon candidates accept {row.id} {row.stamp}")


@_candidates.command()
def accept(
    context: typer.Context,
    candidate: Id,
    shown: Annotated[
        str | None, typer.Argument(help="From `show`. Refuses any other text.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Apply one."""
    show(session(context).call(feature.candidates.Candidates.accept, candidate, shown))


@_candidates.command()
def renew(context: typer.Context, candidate: Id) -> None:
    """Propose it for the skill as that is now, after the skill has changed."""
    show(session(context).call(feature.candidates.Candidates.renew, candidate))


@_candidates.command()
def reject(context: typer.Context, candidate: Id, yes: Yes = False) -> None:
    """Turn one down. It is not proposed again."""
    show(session(context).call(feature.candidates.Candidates.reject, candidate))


@_candidates.command()
def add(
    context: typer.Context,
    kind: Annotated[str, typer.Argument(help="Only skill-improvement.")],
    title: Annotated[str, typer.Argument(help="A few words for the list of candidates.")],
    text: Annotated[str, typer.Argument(help="What to append to the skill.")],
    skill: Annotated[str, typer.Option(help="The skill to improve.")],
    project: ProjectOrHere = None,
    as_json: AsJson = False,
) -> None:
    """Propose an improvement to a skill."""
    if kind != "skill-improvement":
        raise typer.BadParameter("The only kind that can be added is skill-improvement.")
    row = session(context, project).call(feature.candidates.Candidates.improve, title, skill, text)
    if as_json:
        show_json(row)
    else:
        show(f"Candidate {row.id} waits. To apply it: aidaemon candidates accept {row.id}")


@_skills.command()
def procedures(context: typer.Context, as_json: AsJson = False) -> None:
    """List the tasks that recur, with their counts and what each lacks to become a skill."""
    found = session(context).call(feature.operations.Learning.procedures)
    columns = ("request", "whose", "good", "bad", "open", "status", "note")
    show_rows(found, as_json, "No task of several steps has come up twice yet.", columns, _cells)
    if not as_json and (
        next_run := session(context).call(feature.operations.Learning.overview).next_run
    ):
        remark(f"The next promotion run is due at {local_time(next_run)}.")


@_skills.command()
def promote(
    context: typer.Context,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what it would do, and call no model.")
    ] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make skills now of the tasks that have gone well often enough."""
    done = session(context).call(feature.operations.Learning.promote, dry_run=dry_run)
    if_none = "Nothing is ready. `aidaemon skills procedures` shows what each task lacks."
    columns = ("result", "request", "note")
    show_rows(done, as_json, if_none, columns, lambda r: [r.status, one_line(r.title, 50), r.note])
    if any(row.status == "failed" for row in done):
        raise typer.Exit(1)


def _cells(row: feature.operations.ProcedureRow) -> list[str]:
    counts = map(str, (row.successes, row.failures, row.open))
    lacking = f"Lacks {', '.join(row.lacks)}." if row.lacks else ""
    return [
        one_line(row.title, 50),
        row.scope,
        *counts,
        row.status,
        f"{lacking} {row.note}".strip(),
    ]
