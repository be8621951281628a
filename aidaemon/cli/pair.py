"""aidaemon pair"""

from typing import Annotated

import typer

from aidaemon.cli.session import session
from aidaemon.ui.output import AsJson, remark, show, show_json, show_table


def pair(
    context: typer.Context,
    code: Annotated[str | None, typer.Argument(help="The code that the bot sent them.")] = None,
    owner: Annotated[bool, typer.Option("--owner", help="As an owner, not a member.")] = False,
    link: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="ACCOUNT TO", help="Make an account the same person as another."),
    ] = None,
    remove: Annotated[str | None, typer.Option(metavar="ACCOUNT", help="Undo a pairing.")] = None,
    as_json: AsJson = False,
) -> None:
    """Let someone in by their pairing code. With no code, list who is in and who has asked."""
    call = session(context).old_call
    if code:
        show(call("access.pair", code=code, owner=owner))
    elif link:
        show(call("access.link", account=link[0], to=link[1]))
    elif remove:
        show(call("access.unpair", account=remove))
    elif as_json:
        show_json(call("access.overview"))
    else:
        overview = call("access.overview")
        rows = [[a["account"], a["role"], a["person"], a["name"]] for a in overview["accounts"]]
        rows += [[k["account"], f"asks: {k['code']}", "", k["name"]] for k in overview["waiting"]]
        if rows:
            show_table(["ACCOUNT", "ROLE", "PERSON", "NAME"], rows)
        else:
            remark("Nobody yet. Whoever writes to the bot gets a code.")
        for hint in overview["hints"]:
            remark(hint)
