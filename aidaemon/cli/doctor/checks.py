"""What `doctor` checks. Each finding that is not fine names its fix."""

import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from pathlib import Path

from aidaemon.app import open_app
from aidaemon.cli.doctor.channels import channels, daemon
from aidaemon.cli.doctor.findings import Finding
from aidaemon.cli.doctor.service import service
from aidaemon.config.load import Config
from aidaemon.core.errors import AidaemonError, ConfigError, ModelError
from aidaemon.core.logs import set_up_logging
from aidaemon.core.messages import Message
from aidaemon.core.people import OWNER
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted
from aidaemon.engine.app import App, Options
from aidaemon.features.library import Skills
from aidaemon.features.mcp import servers as mcp
from aidaemon.features.steering import Routing
from aidaemon.llm.models import Models
from aidaemon.llm.wire import Request
from aidaemon.sandbox.runner import Sandbox
from aidaemon.settings import load_config
from aidaemon.skills.sources import private_paths
from aidaemon.store.database import IF_DAMAGED, integrity_problems

_MOST_PROBLEMS = 25
_GREETING = [Message("user", "Say OK.")]
_PROBE = [Message("user", "Call the tool report_ready now. Do not answer in words.")]
_PROBE_TOOL = {
    "name": "report_ready",
    "description": "Report that you are ready.",
    "parameters": {"type": "object", "properties": {"note": {"type": "string"}}},
}


async def run_checks(config_path: Path | None, report: Callable[[Finding], None]) -> None:
    try:
        config = load_config(config_path)
    except ConfigError as error:
        report(Finding("config", "error", str(error)))
        return
    redactor = Redactor(config.secrets)
    set_up_logging("info", redactor)
    # Failed calls are findings here, and need not be logged as well.
    logging.getLogger("aidaemon.llm.models").disabled = True
    async for finding in _findings(config):
        report(replace(finding, message=redactor.anything(finding.message)))


async def _findings(config: Config) -> AsyncIterator[Finding]:
    yield Finding("config", "ok", str(config.path or "no file, so the defaults apply"))
    for warning in config.warnings:
        yield Finding("config", "warning", warning)
    checks = (_database, _skills, _routing, _sandbox, _mcp, _providers, channels, daemon, service)
    try:
        async with open_app(config, Options("command"), Redactor(config.secrets)) as operations:
            for check in checks:
                async for finding in check(config, operations):
                    yield finding
    except AidaemonError as error:
        yield Finding("database", "error", str(error))


async def _database(config: Config, operations: App) -> AsyncIterator[Finding]:
    path = operations.db.path
    if problems := await operations.db.read(integrity_problems):
        message = f"{path} is damaged: {problems[0]}. {IF_DAMAGED}"
        yield Finding("database", "error", message)
    else:
        yield Finding("database", "ok", str(path))


async def _skills(config: Config, operations: App) -> AsyncIterator[Finding]:
    if not operations.library.enabled:
        yield Finding("skills", "ok", "turned off by [skills] enabled")
        return
    rows = await operations.operations.offered(Skills).list(OWNER)
    enabled = counted(sum(row.status == "enabled" for row in rows), "skill")
    yield Finding("skills", "ok", f"{enabled} enabled; the library is {config.library_dir}")
    if config.settings.skills.dir and not config.library_dir.exists():
        yield Finding("skills", "warning", f"{config.library_dir} doesn't exist. Check skills.dir.")
    problems = [
        Finding("skills", "error" if row.status == "broken" else "warning", problem)
        for row in sorted(rows, key=lambda row: row.status != "broken")
        for problem in row.problems
    ]
    for problem in problems[:_MOST_PROBLEMS]:
        yield problem
    if rest := len(problems[_MOST_PROBLEMS:]):
        yield Finding("skills", "warning", f"{rest:,} more; see `aidaemon skills list --json`.")


async def _routing(config: Config, operations: App) -> AsyncIterator[Finding]:
    outcomes = await operations.operations.offered(Routing).confirmations(OWNER)
    calls, late = sum(outcomes.values()), outcomes.get("timeout", 0)
    said = f"confirmation timed out in {late:,} of the last {counted(calls, 'call')}"
    if late * 10 > calls:
        fix = "Choose a faster provider.models.fast, or raise skills.confirm_timeout_secs."
        yield Finding("routing", "warning", f"{said}. {fix}")
    elif calls:
        yield Finding("routing", "ok", said)


async def _sandbox(config: Config, operations: App) -> AsyncIterator[Finding]:
    try:
        backend = await Sandbox(config.settings.sandbox, private_paths(config)).backend()
    except AidaemonError as error:
        yield Finding("sandbox", "warning", str(error))
        return
    if backend == "none":
        message = 'off, so scripts run unconfined. Set backend = "auto" under [sandbox].'
        yield Finding("sandbox", "warning", message)
    else:
        yield Finding("sandbox", "ok", backend)


async def _mcp(config: Config, operations: App) -> AsyncIterator[Finding]:
    async for level, message in mcp.check(config):
        yield Finding("mcp", level, message)


async def _providers(config: Config, operations: App) -> AsyncIterator[Finding]:
    for alone in operations.models.apart():
        async for finding in _provider(alone):
            yield finding


async def _provider(alone: Models) -> AsyncIterator[Finding]:
    section = alone.server.section
    try:
        await alone.complete(Request("doctor", _GREETING))
        server = alone.server
        if server.fast != server.primary:
            await alone.complete(Request("doctor", _GREETING, tier="fast"))
    except ModelError as error:
        yield Finding("provider", "error", str(error))
        return
    yield Finding("provider", "warning" if server.demonstration else "ok", alone.describe())
    try:
        reply = await alone.complete(Request("doctor", _PROBE, [_PROBE_TOOL]))
        cause = "" if reply.message.tool_calls else f"{server.primary} did not call a tool."
    except ModelError as error:
        cause = str(error)
    if cause:
        fix = f"Without tools it can't save facts or act. Choose another model under [{section}]."
        yield Finding("tool calling", "warning", f"{cause} {fix}")
    else:
        yield Finding("tool calling", "ok", f"{server.primary} calls tools")
