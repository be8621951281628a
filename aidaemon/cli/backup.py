"""aidaemon backup, aidaemon restore"""

from pathlib import Path
from typing import Annotated

import typer

from aidaemon.cli.session import session
from aidaemon.core.errors import NotFound
from aidaemon.ui.output import Yes, confirm, remark, show


def backup(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="A new file, or a folder for it.")] = ".",
) -> None:
    """Save the database, persona, library, homes and workspaces. The daemon may be running."""
    from aidaemon.store.backup import back_up

    if file.endswith("/") and not Path(file).is_dir():
        raise NotFound(f"There is no folder {file}. Make it first, or name a file.")
    show(str(back_up(session(context).config, Path(file).absolute(), remark)))


def restore(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file that `backup` made.")],
    yes: Yes = False,
) -> None:
    """Put a backup in place of what it holds. What it replaces is kept."""
    from aidaemon.store.restore import put_back

    config = session(context).config
    question = (
        f"This replaces the database, persona, homes and workspaces in {config.state_dir}, and "
        f"{config.library_dir}."
    )
    if not confirm(question, yes):
        raise typer.Exit(1)
    for kept in put_back(config, file):
        remark(f"What was there is kept as {kept}")
    show(f"Restored {file}")
