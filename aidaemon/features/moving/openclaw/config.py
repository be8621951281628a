"""openclaw.json: JSON5, with $include and ${VARIABLE}."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import json5

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.features.moving.found import Found
from aidaemon.features.moving.hiding import secrets_in_damaged
from aidaemon.features.moving.reading import map_texts, read_text

_MAX_DEPTH = 10
_VARIABLE = re.compile(r"(?<!\$)\$\{([A-Z_][A-Z0-9_]*)\}")


def load(file: Path) -> Any:
    """An empty object if there is no such file."""
    text = read_text(file) or "{}"
    try:
        # Most such files are plain JSON, which is read hundreds of times faster.
        return json.loads(text)
    except ValueError:
        return json5.loads(text)


def load_config(file: Path, found: Found) -> dict[str, Any]:
    more = os.environ.get("OPENCLAW_INCLUDE_ROOTS", "").split(os.pathsep)
    roots = [file.parent.resolve(), *(Path(root).expanduser().resolve() for root in more if root)]

    def whole(value: Any, chain: tuple[Path, ...]) -> Any:
        if isinstance(value, list):
            return [whole(item, chain) for item in value]
        if not isinstance(value, dict):
            return value
        own = {key: whole(item, chain) for key, item in value.items() if key != "$include"}
        names, included = value.get("$include", []), None
        for name in [names] if isinstance(names, str) else names:
            path = (chain[-1].parent / name).resolve()
            if path in chain or len(chain) > _MAX_DEPTH:
                raise InvalidInput(f"Its $include of {name} goes round in a circle, or too deep.")
            if not path.is_file() or not any(map(path.is_relative_to, roots)):
                raise InvalidInput(f"It includes {name}, which is not in its folder.")
            included = merged(included, whole(load(path), (*chain, path)))
        return merged(included, own) if own or included is None else included

    # Never a part of it: what is missing may be what kept someone out.
    with found.reading("file", file.name):
        return {**whole(load(file), (file.parent.resolve() / file.name,))}
    with suppress(AidaemonError, OSError):
        found.secrets += secrets_in_damaged(read_text(file))
    return {}


def merged(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: merged(first.get(key), item) for key, item in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    return second


def expanded(value: Any, variables: Mapping[str, str]) -> Any:
    """A variable that isn't among these stays a reference."""
    return map_texts(partial(_VARIABLE.sub, lambda name: variables.get(name[1], name[0])), value)


def dig(value: Any, *keys: str) -> Any:
    """None where a key is missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
