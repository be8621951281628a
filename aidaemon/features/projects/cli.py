"""aidaemon projects"""

from __future__ import annotations

import typer

from aidaemon.features import projects as feature
from aidaemon.ui.output import AsJson, remark, show_rows
from aidaemon.ui.session import session

app = typer.Typer()


@app.command()
def projects(context: typer.Context, as_json: AsJson = False) -> None:
    """List the projects, with what was found in each and what is wrong."""
    rows = session(context).call(feature.operations.ProjectOverview.list)
    if_none = 'There are none. Add [projects.NAME] with path = "..." to the config.'
    show_rows(rows, as_json, if_none, ("name", "skills", "stacks", "workflows", "path"), _cells)
    for problem in (problem for row in rows for problem in row.problems if not as_json):
        remark(problem)


def _cells(row: feature.operations.ProjectRow) -> list[str]:
    workflows = ", ".join(workflow.name for workflow in row.workflows)
    return [row.name, str(row.skills), ", ".join(row.stacks), workflows, row.path]
