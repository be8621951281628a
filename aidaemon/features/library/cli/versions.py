"""The `aidaemon skills` commands that concern a skill's past."""

from typing import Annotated

import typer

from aidaemon.features import library as feature
from aidaemon.ui.output import AsJson, Yes, local_time, remark, show, show_json, show_table
from aidaemon.ui.session import ProjectOrHere, SkillName, session

app = typer.Typer()

Revision = Annotated[int | None, typer.Argument(min=1, help="As `skills history` numbers them.")]


@app.command()
def history(
    context: typer.Context, name: SkillName, as_json: AsJson = False, project: ProjectOrHere = None
) -> None:
    """List a skill's revisions, edits on disk included."""
    versions = session(context, project).call(feature.versions.Versions.history, name)
    if as_json:
        show_json(versions)
        return
    rows = [
        [str(v.revision), local_time(v.created_at), v.hash[:8], v.author or "on disk"]
        for v in versions
    ]
    show_table(["REVISION", "WHEN", "HASH OF TEXT", "BY"], rows)


@app.command()
def diff(
    context: typer.Context,
    name: SkillName,
    old: Revision = None,
    new: Revision = None,
    project: ProjectOrHere = None,
) -> None:
    """Compare two revisions; by default, the last two."""
    if text := session(context, project).call(feature.versions.Versions.diff, name, old, new):
        show(text)
    else:
        remark("There is no difference.")


@app.command()
def rollback(
    context: typer.Context,
    name: SkillName,
    revision: Revision = None,
    yes: Yes = False,
    project: ProjectOrHere = None,
) -> None:
    """Go back to an earlier revision, or bring back a removed skill."""
    show(session(context, project).call(feature.versions.Versions.rollback, name, revision))


@app.command()
def stats(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Default: every enabled skill.")] = "",
    as_json: AsJson = False,
    project: ProjectOrHere = None,
) -> None:
    """Show uses, outcomes and last use for each revision, and point out unused skills."""
    found = session(context, project).call(feature.versions.Versions.stats, name)
    if as_json:
        show_json(found)
        return
    rows = [
        [
            row.name,
            *(str(count or "-") for count in (row.revision, row.uses, row.good, row.bad)),
            (local_time(row.last_used) if row.last_used else "never") + " (unused)" * row.unused,
        ]
        for row in found
    ]
    show_table(["SKILL", "REVISION", "USES", "GOOD", "BAD", "LAST USE"], rows)
