"""aidaemon console"""

from typing import Annotated

import typer

from aidaemon.cli.output import remark, show
from aidaemon.cli.session import session


def console(
    context: typer.Context,
    sign_out: Annotated[bool, typer.Option("--sign-out", help="Sign every browser out.")] = False,
) -> None:
    """Print a link that signs you in to the web console."""
    if sign_out:
        show(session(context).call("sign_ins.end"))
        return
    from aidaemon.operations.sign_ins import LINK_MINUTES

    show(session(context).call("sign_ins.link"))
    remark(f"The link works once, within {LINK_MINUTES} minutes.")
