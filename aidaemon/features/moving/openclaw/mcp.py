"""The servers under mcp.servers."""

from typing import Any

from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found, Value
from aidaemon.features.moving.hiding import secrets_in
from aidaemon.features.moving.openclaw.keys import secret
from aidaemon.features.moving.openclaw.source import Source
from aidaemon.features.moving.reading import with_secrets


def read_servers(source: Source, found: Found) -> None:
    for name, entry in (source.get("mcp", "servers") or {}).items():
        with found.reading("mcp", name):
            found.secrets += secrets_in([entry.get("args"), entry.get("url")])
            found.settings["mcp", name] = _server(source, entry)
    if (source.workspace / "config" / "mcporter.json").is_file():
        found.leave("mcp", "config/mcporter.json", "It belongs to mcporter. Add its servers anew.")


def _server(source: Source, entry: dict[str, Any]) -> dict[str, Value]:
    if entry.get("enabled") is False:
        raise InvalidInput("It is switched off there.")
    if any((entry.get("toolFilter") or {}).values()):
        raise InvalidInput("Some of its tools are hidden there, and here all would be offered.")
    if "$${" in str(entry):
        raise InvalidInput("It has an escaped $${...}, which config.toml can't say.")
    server: dict[str, Value]
    if entry.get("command"):
        if entry.get("cwd") or entry.get("workingDirectory"):
            raise InvalidInput("It needs a working folder. Add it anew, with full paths.")
        server = {"command": entry["command"], "args": [str(a) for a in entry.get("args", [])]}
    else:
        _check_remote(entry)
        server = {"url": entry["url"]}
    key = "env" if "command" in server else "headers"
    if values := entry.get(key):
        server[key] = with_secrets({name: secret(source, v) for name, v in values.items()})
    if milliseconds := entry.get("requestTimeoutMs"):
        server["timeout_secs"] = milliseconds / 1000
    return server


def _check_remote(entry: dict[str, Any]) -> None:
    if entry.get("auth") == "oauth":
        raise InvalidInput("It uses an OAuth login, which aidaemon can't do. Give it a token.")
    if entry.get("clientCert") or entry.get("sslVerify") is False:
        raise InvalidInput("It needs TLS settings that aidaemon doesn't have.")
    # With no transport named, OpenClaw uses SSE.
    if (entry.get("transport") or entry.get("type")) not in ("streamable-http", "http"):
        raise InvalidInput("It uses the older SSE transport. Add its Streamable HTTP address.")
