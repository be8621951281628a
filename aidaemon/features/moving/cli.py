"""aidaemon import ..."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from aidaemon.ui.output import AsJson, Yes
from aidaemon.ui.session import session

app = typer.Typer(name="import", no_args_is_help=True, help="Move in from another assistant.")

Folder = Annotated[Path | None, typer.Argument(help="Default: the one that it would use itself.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")]
Full = Annotated[bool, typer.Option("--full", help="Show each skill's whole review.")]


def _add_command(name: str, title: str) -> None:
    @app.command(name, help=f"Bring over what {title} has, after showing the plan.")
    def command(
        context: typer.Context,
        folder: Folder = None,
        yes: Yes = False,
        dry_run: DryRun = False,
        full: Full = False,
        as_json: AsJson = False,
    ) -> None:
        from aidaemon.config.values import expand_home
        from aidaemon.features.moving.move import Move

        reader = import_module(f"aidaemon.features.moving.{name}")
        source = expand_home(folder or reader.default_folder()).resolve()
        move = Move(session(context), name, title, source, reader.read(source))
        if not move.run(yes=yes, dry_run=dry_run, full=full, as_json=as_json):
            raise typer.Exit(1)


_add_command("hermes", "Hermes Agent")
_add_command("openclaw", "OpenClaw")
