"""aidaemon status"""

import typer

from aidaemon.cli.session import session
from aidaemon.ui.output import AsJson, show, show_json


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the model, the skills, the channels and the queues."""
    from aidaemon.engine.status import Monitor

    report = session(context).call(Monitor.status)
    if as_json:
        show_json(report)
    else:
        show("\n".join(report.lines()))
