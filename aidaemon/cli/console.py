"""aidaemon console"""

from typing import Annotated

import typer

from aidaemon.cli.session import session
from aidaemon.ui.output import remark, show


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
