"""What `doctor` checks about the chat platforms."""

import asyncio
import time
from collections.abc import AsyncIterator, Container
from dataclasses import replace

from aidaemon.cli import outdated
from aidaemon.cli.session import Session
from aidaemon.config.load import Config
from aidaemon.config.schema import PlatformSettings
from aidaemon.core.channels import ChannelLimited
from aidaemon.core.errors import AidaemonError
from aidaemon.core.people import OWNER
from aidaemon.core.text import counted
from aidaemon.engine.app import App
from aidaemon.engine.status import FAILURE_DAYS, Monitor, Status
from aidaemon.ui.findings import Finding

_PATIENCE_SECS = 30


async def try_credentials(name: str, section: PlatformSettings) -> Finding:
    try:
        async with asyncio.timeout(_PATIENCE_SECS):
            return Finding(name, "ok", await section.platform(time.monotonic).check())
    except TimeoutError:
        return Finding(name, "error", "It did not answer. Check the network.")
    except ChannelLimited as limit:
        return Finding(name, "warning", str(limit))
    except AidaemonError as error:
        return Finding(name, "error", str(error))


async def channels(app: App) -> AsyncIterator[Finding]:
    accounts = (await app.access.overview(OWNER)).accounts
    for name, section in app.config.settings.platforms.items():
        yield await try_credentials(name, section)
        if not any(account.channel == name for account in accounts):
            yield Finding(
                name,
                "warning",
                f"Nobody is let in. Set {name}.allowed_user_ids, or write to the bot and give "
                "its code to `aidaemon pair CODE --owner`.",
            )
    status = await app.monitor.status(OWNER)
    if failed := status.failed_deliveries:
        yield Finding(
            "deliveries",
            "warning",
            f"{counted(failed, 'message')} could not be delivered in {FAILURE_DAYS} days. Check "
            f"that the bot may still write there. The latest: {status.last_failure}",
        )


async def daemon(
    config: Config, session: Session, told: Container[Finding]
) -> AsyncIterator[Finding]:
    complaints: list[Finding] = []
    try:
        if session.is_served:
            status: Status | None = await asyncio.to_thread(session.call, Monitor.status)
            complaints = await asyncio.to_thread(session.call, Monitor.complaints)
        else:
            status = await asyncio.to_thread(outdated.status_of_daemon, session.config_path)
    except AidaemonError as error:
        yield Finding("daemon", "error", f"{error} Restart it.")
        return
    if status is None or not status.running:
        if config.settings.platforms:
            fix = "Start it with `aidaemon run` or `aidaemon service install`."
            yield Finding("daemon", "warning", f"not running, so the bot is silent. {fix}")
        return
    yield Finding("daemon", "ok", f"running, version {status.version}")
    for problem in status.problems:
        # Having no sandbox is among both, once a job has been asked for.
        if all(problem != finding.message for finding in complaints):
            yield Finding("daemon", "error", problem)
    for finding in complaints:
        if finding not in told:
            yield replace(finding, message=f"In the running daemon: {finding.message}")
    for name in config.settings.platforms.keys() - {channel.name for channel in status.channels}:
        yield Finding(name, "warning", "The running daemon doesn't have it yet. Reload it.")
    for channel in status.channels:
        if channel.state in ("up", "starting"):
            yield Finding(channel.name, "ok", f"{channel.state} in the running daemon")
        else:
            cause = channel.problem or "It has gone silent. Check the network and the log."
            yield Finding(channel.name, "error", f"{channel.state} in the running daemon. {cause}")
