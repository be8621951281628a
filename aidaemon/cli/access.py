"""aidaemon pair, grants and console: who is let in, and what is allowed."""

from typing import Annotated

import typer

from aidaemon.cli.session import session
from aidaemon.ui.output import AsJson, remark, show, show_json, show_rows, show_table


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
    from aidaemon.engine.access import Access

    call = session(context).call
    if code:
        show(call(Access.pair, code, owner))
    elif link:
        show(call(Access.link, *link))
    elif remove:
        show(call(Access.unpair, remove))
    elif as_json:
        show_json(call(Access.overview))
    else:
        overview = call(Access.overview)
        rows = [[one.account, one.role, one.person, one.name] for one in overview.accounts]
        rows += [[one.account, f"asks: {one.code}", "", one.name] for one in overview.waiting]
        if rows:
            show_table(["ACCOUNT", "ROLE", "PERSON", "NAME"], rows)
        else:
            remark("Nobody yet. Whoever writes to the bot gets a code.")
        for hint in overview.hints:
            remark(hint)


grants = typer.Typer(name="grants")


@grants.callback(invoke_without_command=True)
def _list(context: typer.Context, as_json: AsJson = False) -> None:
    """List and take back what you have allowed for good."""
    if context.invoked_subcommand:
        return
    from aidaemon.engine.approvals import Grants

    found = session(context).call(Grants.list)
    if_none = "Nothing is allowed for good."
    show_rows(found, as_json, if_none, ("id", "allows"), lambda one: [str(one.id), one.label])


@grants.command()
def revoke(
    context: typer.Context,
    grant: Annotated[int, typer.Argument(min=1, help="As `grants` lists it.")],
) -> None:
    """Take one back, by its id."""
    from aidaemon.engine.approvals import Grants

    show(session(context).call(Grants.revoke, grant))


def console(
    context: typer.Context,
    sign_out: Annotated[bool, typer.Option("--sign-out", help="Sign every browser out.")] = False,
) -> None:
    """Print a link that signs you in to the web console."""
    from aidaemon.engine.sign_ins import LINK_MINUTES, SignIns

    if sign_out:
        show(session(context).call(SignIns.end))
        return
    show(session(context).call(SignIns.link))
    remark(f"The link works once, within {LINK_MINUTES} minutes.")
