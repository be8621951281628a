"""aidaemon projects"""

import typer

from aidaemon.features.projects.operations import ProjectOverview
from aidaemon.ui.output import AsJson, remark, show_json, show_table
from aidaemon.ui.session import session

app = typer.Typer()


@app.command()
def projects(context: typer.Context, as_json: AsJson = False) -> None:
    """List the projects, with what was found in each and what is wrong."""
    rows = session(context).call(ProjectOverview.list)
    if as_json:
        show_json(rows)
    elif rows:
        table = [
            [
                *(row.name, str(row.skills), ", ".join(row.stacks)),
                *(", ".join(workflow.name for workflow in row.workflows), row.path),
            ]
            for row in rows
        ]
        show_table(["NAME", "SKILLS", "STACKS", "WORKFLOWS", "PATH"], table)
        for problem in (problem for row in rows for problem in row.problems):
            remark(problem)
    else:
        remark('There are none. Add [projects.NAME] with path = "..." to the config.')
