"""Fills in a shipped systemd unit for this user, interpreter and config."""

import os
import pwd
import re
import sys
from pathlib import Path

import platformdirs

from aidaemon.cli.service import folders
from aidaemon.config.load import Config, user_config_path
from aidaemon.config.variables import environment_file
from aidaemon.core.errors import InvalidInput

NAME = "aidaemon.service"

_HEADING = "# Written by `aidaemon service install`. Change it with `systemctl edit`."
_HARDENING = re.compile(r"^# Hardening\n.*?\n\n", re.MULTILINE | re.DOTALL)
# They would be wrong for an account that is a person's own.
_FOR_A_SERVICE_ACCOUNT = ("StateDirectory", "StateDirectoryMode", "CacheDirectory", "RemoveIPC")


def shipped(system: bool) -> Path:
    package = Path(__file__).resolve().parents[2]
    in_wheel = package / "data" / "systemd"
    folder = in_wheel if in_wheel.is_dir() else package.parent / "systemd"
    return folder / ("system" if system else "user") / NAME


def render(config: Config, *, system: bool, hardened: bool) -> str:
    if re.search(r"[\"'\\]", sys.executable):
        raise InvalidInput(
            f"systemd can't run {sys.executable}, since its path holds a quote or a backslash. "
            "Install aidaemon in another folder."
        )
    file = config.path or user_config_path()
    variables = {
        "PATH": ":".join(dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))),
        # systemd's idea of these folders may not be the shell's.
        "STATE_DIRECTORY": config.state_dir,
        "CACHE_DIRECTORY": config.cache_dir,
        "XDG_CONFIG_HOME": platformdirs.user_config_path(),
    }
    # The colon keeps a $ in a path from being expanded.
    command = f":{quoted(sys.executable)} -P -m aidaemon --config {quoted(file)} run --no-chat"
    made = " ".join(map(quoted, folders.own(config)))
    paths = [f"ReadWritePaths={quoted(f'-{path}')}" for path in folders.writable(config)]
    paths += [f"ReadOnlyPaths={quoted(f'-{path}')}" for path in folders.kept_read_only(config)]
    settings: dict[str, list[str]] = {
        "User": [f"User={user_name()}"],
        "ExecStartPre": [f"ExecStartPre=-+:/bin/mkdir -p {made}"],
        "ExecStart": [f"ExecStart={command}"],
        "Environment": [f"Environment={quoted(f'{k}={v}')}" for k, v in variables.items()],
        "EnvironmentFile": [f"EnvironmentFile=-{_plain(environment_file())}"],
        "ProtectHome": ["ProtectHome=read-only", *paths],
        **{key: [] for key in ("ReadWritePaths", *_FOR_A_SERVICE_ACCOUNT)},
    }
    if folders.shares_tmp(config):
        settings["PrivateTmp"] = []
    if os.geteuid() == 0:
        # Without it, the kernel doesn't let root into bubblewrap's user namespace.
        settings["CapabilityBoundingSet"] = ["CapabilityBoundingSet=CAP_SETFCAP"]
    text = shipped(system).read_text("utf-8").partition("\n")[2]
    lines = [_HEADING]
    for line in (text if hardened else _HARDENING.sub("", text)).splitlines():
        lines += settings.get(line.partition("=")[0], [line])
    return "\n".join(lines) + "\n"


def is_for(text: str, config: Config) -> bool:
    """Whether `service install` wrote this unit for this config."""
    return text.startswith(_HEADING) and quoted(config.path or user_config_path()) in text


def stale_settings(text: str, config: Config, *, system: bool) -> list[str]:
    """Those in which a unit that was written for this config differs from one written now."""
    if not is_for(text, config):
        return []
    fresh = render(config, system=system, hardened=bool(_HARDENING.search(text)))
    changed = set(text.splitlines()) ^ set(fresh.splitlines())
    # Each shell has its own PATH, and what the service needs of that is checked apart.
    ignored = ("#", 'Environment="PATH=')
    return sorted({line.partition("=")[0] for line in changed if not line.startswith(ignored)})


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def quoted(value: str | Path) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", _plain(value)) + '"'


def _plain(value: str | Path) -> str:
    if not str(value).isprintable():
        raise InvalidInput(
            f"{str(value)!r} holds a character that a systemd unit can't. Use another path."
        )
    return str(value).replace("%", "%%")
