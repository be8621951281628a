"""aidaemon status"""

import time
from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from aidaemon.cli.output import AsJson, show, show_json
from aidaemon.cli.session import post, session
from aidaemon.store import lock

if TYPE_CHECKING:
    from aidaemon.config.load import Config
    from aidaemon.runtime.status import Status


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the model, the skills, the channels and the queues."""
    import asyncio

    current = session(context)
    current.running_daemon()  # Waits out a start or a reload.
    report = live_status(current.config) or asyncio.run(_stored_status(current.config))
    if as_json:
        show_json(asdict(report))
    else:
        show("\n".join(report.lines()))


def live_status(config: "Config") -> "Status | None":
    from pydantic import TypeAdapter

    from aidaemon.runtime.status import Status

    holder = lock.holder(config.state_dir)
    if holder is None or holder.transient or holder.endpoint is None:
        return None
    return TypeAdapter(Status).validate_python(post(holder.endpoint, "/internal/status", {}))


async def _stored_status(config: "Config") -> "Status":
    from aidaemon.core.people import OWNER
    from aidaemon.operations.registry import open_operations
    from aidaemon.runtime.status import status_of

    async with open_operations(config, time.time) as operations:
        return await status_of(operations, OWNER, None)
