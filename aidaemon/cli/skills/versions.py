"""The `aidaemon skills` commands that concern a skill's past."""

from typing import Annotated

import typer

from aidaemon.cli.projects import call_in
from aidaemon.cli.session import session
from aidaemon.ui.output import AsJson, Yes, local_time, remark, show, show_json, show_table
from aidaemon.ui.session import ProjectOrHere

app = typer.Typer()

Revision = Annotated[int | None, typer.Argument(min=1, help="As `skills history` numbers them.")]


@app.command()
def history(
    context: typer.Context, name: str, as_json: AsJson = False, project: ProjectOrHere = None
) -> None:
    """List a skill's revisions, edits on disk included."""
    versions = call_in(context, project, "versions.history", name=name)
    if as_json:
        show_json(versions)
        return
    rows = [
        [str(v["revision"]), local_time(v["created_at"]), v["hash"][:8], v["author"] or "on disk"]
        for v in versions
    ]
    show_table(["REVISION", "WHEN", "HASH", "BY"], rows)


@app.command()
def diff(
    context: typer.Context,
    name: str,
    old: Revision = None,
    new: Revision = None,
    project: ProjectOrHere = None,
) -> None:
    """Compare two revisions; by default, the last two."""
    if text := call_in(context, project, "versions.diff", name=name, old=old, new=new):
        show(text)
    else:
        remark("There is no difference.")


@app.command()
def rollback(
    context: typer.Context,
    name: str,
    revision: Revision = None,
    yes: Yes = False,
    project: ProjectOrHere = None,
) -> None:
    """Go back to an earlier revision, or bring back a removed skill."""
    show(call_in(context, project, "versions.rollback", name=name, revision=revision))


@app.command()
def stats(
    context: typer.Context,
    name: Annotated[str, typer.Argument()] = "",
    as_json: AsJson = False,
    project: ProjectOrHere = None,
) -> None:
    """Show uses, outcomes and last use for each revision, and point out unused skills."""
    found = call_in(context, project, "versions.stats", name=name)
    if as_json:
        show_json(found)
        return
    rows = [
        [
            row["name"],
            *(str(row[key] or "-") for key in ("revision", "uses", "good", "bad")),
            (local_time(row["last_used"]) if row["uses"] else "never")
            + " (unused)" * row["unused"],
        ]
        for row in found
    ]
    show_table(["SKILL", "REVISION", "USES", "GOOD", "BAD", "LAST USE"], rows)


@app.command()
def lock(context: typer.Context, name: str, project: ProjectOrHere = None) -> None:
    """Refuse every change to a skill that comes through aidaemon."""
    show(call_in(context, project, "skills.set_locked", name=name, locked=True))


@app.command()
def unlock(context: typer.Context, name: str, project: ProjectOrHere = None) -> None:
    """Allow changes again."""
    show(call_in(context, project, "skills.set_locked", name=name, locked=False))


@app.command()
def share(context: typer.Context, name: str) -> None:
    """Give everyone a skill that was learnt from one person."""
    show(session(context).old_call("skills.share", name=name))
