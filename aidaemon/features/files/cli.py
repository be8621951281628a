"""aidaemon disk ..."""

from typing import Annotated

import typer

from aidaemon.core.text import in_mb
from aidaemon.features import files as feature
from aidaemon.ui.output import AsJson, confirm, remark, show, show_json, show_table
from aidaemon.ui.session import session

app = typer.Typer(name="disk")


@app.callback(invoke_without_command=True)
def _list(context: typer.Context, as_json: AsJson = False) -> None:
    """Show what workspaces, homes and packages take of the disk, and free it."""
    if context.invoked_subcommand:
        return
    usage = session(context).call(feature.disk.Disk.usage)
    if as_json:
        show_json(usage)
        return
    if rows := [[s.id, s.kind, in_mb(s.bytes), s.of] for s in usage.stored]:
        show_table(["ID", "KIND", "SIZE", "OF"], rows)
    remark(f"{in_mb(usage.free_bytes)} is free, beyond the reserve for the database.")


@app.command()
def clear(
    context: typer.Context,
    stored_id: Annotated[str, typer.Argument(metavar="ID", help="As `disk` lists it.")],
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
) -> None:
    """Delete all the files under one id."""
    one = session(context).call(feature.disk.Disk.find, stored_id)
    if confirm(f"This deletes {in_mb(one.bytes)} for good: {one.kind}, {one.of}.", yes):
        show(session(context).call(feature.disk.Disk.clear, stored_id))
