"""The option by which commands name a project."""

from pathlib import Path
from typing import Any

import typer

from aidaemon.cli.session import Session, session


def or_here(current: Session, name: str | None) -> str:
    if name is not None:
        return name
    here, known = Path.cwd(), current.config.settings.projects
    roots = {project.path.resolve(): name for name, project in known.items()}
    return next((roots[folder] for folder in (here, *here.parents) if folder in roots), "")


def call_in(context: typer.Context, project: str | None, operation: str, **given: Any) -> Any:
    current = session(context)
    return current.old_call(operation, project=or_here(current, project), **given)
