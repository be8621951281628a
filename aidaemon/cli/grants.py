"""aidaemon grants ..."""

from typing import Annotated

import typer

from aidaemon.cli.session import session
from aidaemon.ui.output import AsJson, remark, show, show_json, show_table

app = typer.Typer(name="grants")


@app.callback(invoke_without_command=True)
def _list(context: typer.Context, as_json: AsJson = False) -> None:
    """List and take back what you have allowed for good."""
    if context.invoked_subcommand:
        return
    grants = session(context).old_call("grants.list")
    if as_json:
        show_json(grants)
    elif grants:
        show_table(["ID", "ALLOWS"], [[str(grant["id"]), grant["label"]] for grant in grants])
    else:
        remark("Nothing is allowed for good.")


@app.command()
def revoke(context: typer.Context, grant: Annotated[int, typer.Argument(min=1)]) -> None:
    """Take one back, by its id."""
    show(session(context).old_call("grants.revoke", grant_id=grant))
