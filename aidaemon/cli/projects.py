"""aidaemon projects, and the option by which other commands name one."""

from pathlib import Path
from typing import Any

import typer

from aidaemon.cli.session import Session, session
from aidaemon.ui.output import AsJson, remark, show_json, show_table


def or_here(current: Session, name: str | None) -> str:
    if name is not None:
        return name
    here, known = Path.cwd(), current.config.settings.projects
    roots = {project.path.resolve(): name for name, project in known.items()}
    return next((roots[folder] for folder in (here, *here.parents) if folder in roots), "")


def call_in(context: typer.Context, project: str | None, operation: str, **given: Any) -> Any:
    current = session(context)
    return current.old_call(operation, project=or_here(current, project), **given)


def projects(context: typer.Context, as_json: AsJson = False) -> None:
    """List the projects, with what was found in each and what is wrong."""
    rows = session(context).old_call("projects.list")
    if as_json:
        show_json(rows)
    elif rows:
        table = [
            [
                *(row["name"], str(row["skills"]), ", ".join(row["stacks"])),
                *(", ".join(workflow["name"] for workflow in row["workflows"]), row["path"]),
            ]
            for row in rows
        ]
        show_table(["NAME", "SKILLS", "STACKS", "WORKFLOWS", "PATH"], table)
        for problem in (problem for row in rows for problem in row["problems"]):
            remark(problem)
    else:
        remark('There are none. Add [projects.NAME] with path = "..." to the config.')
