"""aidaemon disk ..."""

from typing import Annotated

import typer

from aidaemon.cli.session import session
from aidaemon.core.errors import NotFound
from aidaemon.core.text import in_mb
from aidaemon.ui.output import AsJson, confirm, remark, show, show_json, show_table

app = typer.Typer(name="disk")


@app.callback(invoke_without_command=True)
def _list(context: typer.Context, as_json: AsJson = False) -> None:
    """Show what workspaces, homes and packages take of the disk, and free it."""
    if context.invoked_subcommand:
        return
    usage = session(context).old_call("disk.usage")
    if as_json:
        show_json(usage)
        return
    if rows := [[s["id"], s["kind"], in_mb(s["bytes"]), s["of"]] for s in usage["stored"]]:
        show_table(["ID", "KIND", "SIZE", "OF"], rows)
    remark(f"{in_mb(usage['free_bytes'])} is free, beyond the reserve for the database.")


@app.command()
def clear(
    context: typer.Context,
    stored_id: Annotated[str, typer.Argument(metavar="ID")],
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
) -> None:
    """Delete all the files under one id."""
    with session(context).calling() as call:
        one = next((s for s in call("disk.usage")["stored"] if s["id"] == stored_id), None)
        if one is None:
            raise NotFound("Nothing is stored under that id. `aidaemon disk` lists them.")
        if confirm(
            f"This deletes {in_mb(one['bytes'])} for good: {one['kind']}, {one['of']}.", yes
        ):
            show(call("disk.clear", stored_id=stored_id))
