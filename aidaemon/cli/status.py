"""aidaemon status"""

from typing import TYPE_CHECKING

import typer

from aidaemon.cli.session import session
from aidaemon.core.errors import ConfigError
from aidaemon.ui.output import AsJson, show, show_json

if TYPE_CHECKING:
    from aidaemon.engine.status import Status


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the model, the skills, the channels and the queues."""
    from aidaemon.cli import outdated
    from aidaemon.engine.status import Monitor

    current = session(context)
    try:
        served = current.is_served
    except ConfigError:
        if old := outdated.status_of_daemon(current.config_path):
            _show(old, as_json)
        raise
    old = None if served else outdated.status_of_daemon(current.config_path)
    _show(old or current.call(Monitor.status), as_json)


def _show(report: "Status", as_json: bool) -> None:
    if as_json:
        show_json(report)
    else:
        show("\n".join(report.lines()))
