"""What `doctor` checks about the service and its secrets."""

import asyncio
import os
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path

from aidaemon.cli.service import failure, unit
from aidaemon.cli.service.manager import Manager
from aidaemon.config.load import Config
from aidaemon.config.variables import environment_file, own_credentials
from aidaemon.core.errors import AidaemonError
from aidaemon.skills.library import Library
from aidaemon.skills.needs import Needs
from aidaemon.ui.findings import Finding

# Who needs a program, and the programs of which one will do.
_Need = tuple[str, tuple[str, ...]]


async def service(config: Config, library: Library) -> AsyncIterator[Finding]:
    servers = config.settings.mcp.items()
    needs: list[_Need] = [(f"mcp.{name}", (s.command,)) for name, s in servers if s.command]
    for skill in (await library.catalog()).enabled:
        of = Needs.of(skill.header.metadata)
        choices = [*((program,) for program in of.programs), of.one_program_of]
        needs += [(f"The skill {skill.name}", choice) for choice in choices if choice]
    for finding in await asyncio.to_thread(lambda: [*_permissions(config), *_units(config, needs)]):
        yield finding


def _permissions(config: Config) -> Iterator[Finding]:
    files = [config.path, environment_file()]
    files += [own_credentials() / name for name in sorted(config.variables)]
    for file in filter(None, files):
        with suppress(OSError):
            mode = file.stat().st_mode
            fix = f"Run `chmod 600 {shlex.quote(str(file))}`."
            if mode & 0o002:
                yield Finding("permissions", "warning", f"Any user can change {file}. {fix}")
            elif mode & 0o004 and _holds_a_secret(file, config):
                message = f"{file} holds a secret, and is not private. {fix}"
                yield Finding("permissions", "warning", message)


def _holds_a_secret(file: Path, config: Config) -> bool:
    text = file.read_text("utf-8", "replace")
    return any(secret and secret in text for secret in config.secrets)


def _units(config: Config, needs: list[_Need]) -> Iterator[Finding]:
    for manager in Manager.installed_for(config.path):
        try:
            yield from _unit(manager, config, needs)
        except AidaemonError as error:
            yield Finding("service", "warning", str(error))


def _unit(manager: Manager, config: Config, needs: list[_Need]) -> Iterator[Finding]:
    state = manager.state()
    if (active := state.get("ActiveState")) in ("active", "reloading"):
        yield Finding("service", "ok", str(manager.unit_file))
    elif cause := failure.cause(manager, state):
        yield Finding("service", "error", f"It has failed. {cause}")
    else:
        message = f"It is {active}. Read why with `{manager.journal_command}`."
        yield Finding("service", "warning", message)
    if stale := unit.stale_settings(manager.unit_text() or "", config, system=manager.system):
        yield Finding(
            "service",
            "warning",
            f"The unit is out of date in {', '.join(stale)}. Run `aidaemon service install` "
            "again, with the same flags.",
        )
    if problem := manager.linger_problem():
        yield Finding("service", "warning", problem)
    path = manager.environment().get("PATH", os.defpath)
    for who, programs in needs:
        if not any(shutil.which(program, path=path) for program in programs):
            here = next(filter(None, map(shutil.which, programs)), None)
            # One that this shell lacks too is reported with its skill or server.
            if here and os.sep not in programs[0]:
                yield Finding(
                    "service",
                    "warning",
                    f"{who} needs {here}, which is not on the service's PATH. "
                    "Run `aidaemon service install` again from this shell.",
                )
