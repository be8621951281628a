"""aidaemon history ..."""

import uuid
from pathlib import Path
from typing import Annotated

import typer

from aidaemon.core.text import counted
from aidaemon.features import history as feature
from aidaemon.ui.output import show
from aidaemon.ui.session import session

app = typer.Typer(name="history", no_args_is_help=True, help="Import, search and erase your past.")


@app.command("import")
def import_file(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="JSON lines, or an export of ChatGPT or Claude.")],
) -> None:
    """Add conversations from elsewhere to the owner's past."""
    from aidaemon.features.history.imports.files import in_batches, read_export

    here, name = session(context), uuid.uuid4().hex
    messages = read_export(file, here.config.timezone)
    for batch in in_batches(messages):
        here.call(feature.Imports.stage, name, batch)
    added = here.call(feature.Imports.finish, name, len(messages))
    known = f" {len(messages) - added:,} were there already." if added < len(messages) else ""
    show(f"Imported {counted(added, 'message')}.{known}")
