"""A tool's arguments in the small part of JSON Schema that every provider takes, and back.

OpenAI and Anthropic refuse a whole request for a union at the top of one tool, OpenAI for an array
with no items, Anthropic for an odd key, and Gemini for a keyword that it doesn't know, a list of
types, or an enum of anything but words. What doesn't fit is described, or asked for as JSON text.
"""

import re
from contextlib import suppress
from typing import Any

from aidaemon.core.intake import read_json
from aidaemon.features.mcp.server import digest
from aidaemon.features.mcp.shapes import ANY, Shape, as_json, kind_of

_NAME_CHARS = 64


def safe_name(wanted: str, *identity: str, taken: bool = False) -> str:
    """One that is taken, or too long, ends in a digest of `identity`."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    name = name if re.match("[A-Za-z_]", name) else f"_{name}"
    if taken or len(name) > _NAME_CHARS:
        return f"{name[: _NAME_CHARS - 9]}_{digest(*identity)[:8]}"
    return name


def offered(shape: Shape) -> dict[str, Any]:
    notes = {"description": " ".join(shape.notes)} if shape.notes else {}
    return {"type": "object", **notes, **_fields(shape)}


def restored(shape: Shape, given: dict[str, Any]) -> dict[str, Any]:
    """What the model gave for `offered`, as the server wants it."""
    own = {name: key for key, name in _names(shape).items()}
    renamed = {own.get(name, name): value for name, value in given.items()}
    return {
        key: _restored(shape.properties[key], value) if key in shape.properties else value
        for key, value in renamed.items()
    }


def _restored(shape: Shape, value: Any) -> Any:
    kind = _single_kind(shape)
    if kind is None and isinstance(value, str):
        with suppress(ValueError):
            # `int` refuses "NaN" and "Infinity", which are words, and would be sent as null.
            if kind_of(parsed := read_json(value, parse_constant=int)) in shape.kinds:
                return parsed
    if kind == "object" and isinstance(value, dict):
        return restored(shape, value)
    if kind == "array" and isinstance(value, list) and shape.items:
        return [_restored(shape.items, item) for item in value]
    return value


def _fields(shape: Shape) -> dict[str, Any]:
    names = _names(shape)
    properties = {name: _offered(shape.properties[key]) for key, name in names.items()}
    required = [names[key] for key in dict.fromkeys(shape.required) if key in names]
    return {"properties": properties} | ({"required": required} if required else {})


def _offered(shape: Shape) -> dict[str, Any]:
    kind, notes = _single_kind(shape), list(shape.notes)
    schema: dict[str, Any] = {"type": kind or "string"}
    values = [value for value in shape.values or () if value is not None]
    if kind == "string" and values and all(value and isinstance(value, str) for value in values):
        schema["enum"] = list(dict.fromkeys(values))
    elif values:
        notes.append(f"One of {as_json(values)}.")
    if kind is None:
        notes.append(f"As JSON text: {_sketch(shape)}.")
    elif kind == "object":
        schema |= _fields(shape)
    elif kind == "array":
        schema["items"] = _offered(shape.items or Shape())
    if "null" in shape.kinds:
        schema["nullable"] = True
    return schema | ({"description": " ".join(notes)} if notes else {})


def _kinds(shape: Shape) -> list[str]:
    return sorted(shape.kinds - ({"null", "integer"} if "number" in shape.kinds else {"null"}))


def _single_kind(shape: Shape) -> str | None:
    """None for what goes as JSON text."""
    kinds = _kinds(shape)
    if len(kinds) != 1 or (kinds == ["object"] and not _names(shape)):
        return None
    return None if kinds == ["array"] and shape.items is None else kinds[0]


def _sketch(shape: Shape) -> str:
    if shape.kinds == ANY:
        return "any value"
    words = {kind: kind for kind in _kinds(shape)}
    if "array" in words and shape.items:
        words["array"] = f"[{_sketch(shape.items)}, ...]"
    if "object" in words and shape.properties:
        fields = (f"{as_json(key)}: {_sketch(part)}" for key, part in shape.properties.items())
        words["object"] = f"{{{', '.join(fields)}}}"
    return " or ".join(words.values()) or "null"


def _names(shape: Shape) -> dict[str, str]:
    """The name under which each property is offered."""
    names: dict[str, str] = {}
    taken = set(shape.properties)
    for key in (key for key, part in shape.properties.items() if part.kinds):
        name = safe_name(key, key)
        names[key] = safe_name(key, key, taken=name != key and name in taken)
        taken.add(names[key])
    return names
