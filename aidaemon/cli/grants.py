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
    from aidaemon.engine.grants import Grants

    grants = session(context).call(Grants.list)
    if as_json:
        show_json(grants)
    elif grants:
        show_table(["ID", "ALLOWS"], [[str(grant.id), grant.label] for grant in grants])
    else:
        remark("Nothing is allowed for good.")


@app.command()
def revoke(context: typer.Context, grant: Annotated[int, typer.Argument(min=1)]) -> None:
    """Take one back, by its id."""
    from aidaemon.engine.grants import Grants

    show(session(context).call(Grants.revoke, grant))
