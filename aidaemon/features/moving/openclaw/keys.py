"""The value of a secret, which the config may give itself or say where to find."""

import json
import os
import re
from typing import Any

from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.openclaw.source import Source
from aidaemon.features.moving.reading import read_text

_SHORTHAND = re.compile(r"\$([A-Z][A-Z0-9_]*)")


def secret(source: Source, given: Any) -> str:
    """Empty if none is given. What only the environment has stays a ${REFERENCE}."""
    if not isinstance(given, dict):
        text = "" if given is None else given if isinstance(given, str) else json.dumps(given)
        named = _SHORTHAND.fullmatch(text)
        return _named(source, named[1]) if named else text
    match given["source"]:
        case "env":
            return _named(source, given["id"])
        case "file":
            return _in_file(source, given)
        case "store":
            return _in_store(source, given["id"])
    raise InvalidInput("Its secret comes from a command, and an import runs none. Set it yourself.")


def from_variables(source: Source, *names: str) -> str:
    """The first that is set."""
    known = (name for name in names if name in source.variables or os.environ.get(name))
    return next((_named(source, name) for name in known), "")


def _named(source: Source, name: str) -> str:
    return source.variables.get(name, f"${{{name}}}")


def _in_file(source: Source, reference: dict[str, str]) -> str:
    name = reference.get("provider") or source.get("secrets", "defaults", "file")
    provider = source.get("secrets", "providers", name)
    value: Any = read_text(file := source.path(provider["path"])).strip()
    if not value:
        raise InvalidInput(f"Its secret is in {file}, which is missing or empty.")
    if provider.get("mode") != "singleValue":
        value = json.loads(value)
        for part in reference["id"].split("/")[1:]:
            key = part.replace("~1", "/").replace("~0", "~")
            value = value[int(key) if isinstance(value, list) else key]
    return str(value.strip())


def _in_store(source: Source, name: str) -> str:
    for row in source.tables["secret_store_entries"]:
        if (row["scope_kind"], row["name"], row["deleted_at_ms"]) == ("team", name, None):
            return str(row["value"])
    raise InvalidInput(f"Its secret, {name}, is no longer in OpenClaw's store.")
