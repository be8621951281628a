"""What `doctor` checks. Each finding that is not fine names its fix."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from aidaemon.app import open_app
from aidaemon.cli import outdated
from aidaemon.cli.doctor.channels import channels, daemon
from aidaemon.cli.doctor.service import service
from aidaemon.cli.logs import set_up_logging
from aidaemon.cli.session import Session
from aidaemon.config.load import Config
from aidaemon.core.errors import AidaemonError, ConfigError, ModelError
from aidaemon.core.secrets import Redactor
from aidaemon.engine.app import Options
from aidaemon.llm.embedded.speech import Whisper
from aidaemon.llm.models import Models
from aidaemon.llm.probe import greet, tool_trouble
from aidaemon.settings import load_config
from aidaemon.store.database import IF_DAMAGED, Database, integrity_problems
from aidaemon.ui.findings import Finding


async def run_checks(session: Session, report: Callable[[Finding], None]) -> None:
    try:
        config = session.config = load_config(session.config_path)
    except ConfigError as error:
        report(Finding("config", "error", str(error)))
        if await asyncio.to_thread(outdated.status_of_daemon, session.config_path):
            report(Finding("daemon", "warning", outdated.STILL_SERVES))
        return
    redactor = Redactor(config.secrets)
    set_up_logging("info", redactor)
    # Failed calls and a weaker sandbox are findings here, and need not be logged as well.
    for name in ("aidaemon.llm.models", "aidaemon.sandbox.runner"):
        logging.getLogger(name).disabled = True
    async for finding in _findings(config, session):
        report(replace(finding, message=redactor.anything(finding.message)))


async def _findings(config: Config, session: Session) -> AsyncIterator[Finding]:
    yield Finding("config", "ok", str(config.path or "no file, so the defaults apply"))
    for warning in config.warnings:
        yield Finding("config", "warning", warning)
    told: list[Finding] = []
    try:
        async with open_app(config, Options("command"), Redactor(config.secrets)) as app:
            for check in (
                _database(app.db),
                *(check() for check in app.hooks.checks),
                *map(_provider, app.models.apart()),
                _speech(config, app.models.whisper),
                channels(app),
                daemon(config, session, told),
                service(config, app.library),
            ):
                async for finding in check:
                    told.append(finding)
                    yield finding
    except AidaemonError as error:
        yield Finding("database", "error", str(error))


async def _database(db: Database) -> AsyncIterator[Finding]:
    if problems := await db.read(integrity_problems):
        message = f"{db.path} is damaged: {problems[0]}. {IF_DAMAGED}"
        yield Finding("database", "error", message)
    else:
        yield Finding("database", "ok", str(db.path))


async def _speech(config: Config, whisper: Whisper) -> AsyncIterator[Finding]:
    ways = [f"{s.transcription} ({s.name})" for s in config.servers if s.transcription]
    setup, obstacle = whisper.setup, whisper.obstacle()
    if not obstacle:
        later = "" if setup.file.is_file() else ", fetched at the first recording"
        ways.append(f"{setup.file.stem} on this machine{later}")
    if obstacle and setup.size != "off" and (setup.is_given or not ways):
        yield Finding("speech", "warning", obstacle)
    else:
        yield Finding("speech", "ok", ", falling back to ".join(ways) or "off")


async def _provider(alone: Models) -> AsyncIterator[Finding]:
    try:
        await greet(alone, "doctor")
    except ModelError as error:
        yield Finding("provider", "error", str(error))
        return
    server = alone.server
    yield Finding("provider", "warning" if server.small else "ok", alone.describe())
    if trouble := await tool_trouble(alone, "doctor"):
        yield Finding("tool calling", "warning", trouble)
    else:
        yield Finding("tool calling", "ok", f"{server.primary} calls tools and reads their results")
