"""Finds a daemon that still serves from what its config file used to say."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import tomli

from aidaemon.cli.service.manager import Manager
from aidaemon.cli.session import post
from aidaemon.config.load import MAX_CONFIG_BYTES, find_config
from aidaemon.config.schema import DaemonSettings
from aidaemon.config.values import expand_home
from aidaemon.core.errors import AidaemonError
from aidaemon.engine import calls
from aidaemon.engine.status import Monitor, Status
from aidaemon.store import lock

STILL_SERVES = (
    "The daemon still serves with the old config. Correct the file and reload, or restart it if "
    "daemon.state_dir has changed."
)
_PATIENCE_SECS = 10


def status_of_daemon(config_path: Path | None) -> Status | None:
    """For when the file is wrong, or names another state folder, and so doesn't lead to it."""
    if not (file := find_config(config_path)):
        return None
    route = f"/internal/operations/{calls.name_of(Monitor.status)}"
    for folder in _state_folders(file):
        with suppress(AidaemonError):
            if (holder := lock.holder(folder)) and holder.endpoint and not holder.transient:
                body = {"arguments": {}, "project": ""}
                answer = post(holder.endpoint, route, body, secs=_PATIENCE_SECS)
                status: Status = calls.adapter(Monitor.status, "return").validate_python(answer)
                if status.config and os.path.realpath(status.config) == os.path.realpath(file):
                    return replace(status, problems=[STILL_SERVES, *status.problems])
    return None


def _state_folders(file: Path) -> Iterator[Path]:
    """Where it may be. The key is read on its own, since the rest may not even be TOML."""
    with suppress(OSError, tomli.TOMLDecodeError), file.open(errors="replace") as stream:
        if key := re.search(r"""\bstate_dir\s*=\s*(["']).*?\1""", stream.read(MAX_CONFIG_BYTES)):
            named = os.path.expandvars(tomli.loads(key[0])["state_dir"])
            yield file.parent / expand_home(named)
    yield DaemonSettings().state_dir
    for manager in Manager.installed_for(file):
        with suppress(AidaemonError):
            if folder := manager.environment().get("STATE_DIRECTORY"):
                yield Path(folder)
