"""Reads any JSON Schema, however wrong, into a shape with no references and no unions.

A shape may allow more than its schema did. The server still checks each call.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any
from urllib.parse import unquote

_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
ANY = frozenset(_KINDS.values())
# References can make a short schema endless. What lies beyond these is taken to be anything.
_MOST_DEPTH, _MOST_PARTS = 16, 1000
_HINTS = (
    *("default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum"),
    *("exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems"),
)


@dataclass(frozen=True)
class Shape:
    kinds: frozenset[str] = ANY
    # If only these values will do.
    values: tuple[Any, ...] | None = None
    properties: Mapping[str, "Shape"] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    # Those of an object's other properties, and of an array's items. None stands for anything.
    others: "Shape | None" = None
    items: "Shape | None" = None
    # Descriptions, and the rules that are left to words.
    notes: tuple[str, ...] = ()

    def of(self, key: str) -> "Shape":
        return self.properties.get(key) or self.others or Shape()

    def without_stray_nulls(self, value: Any) -> Any:
        """A null where none is allowed is how many models leave something out."""
        if isinstance(value, list) and self.items:
            return [self.items.without_stray_nulls(item) for item in value]
        if isinstance(value, dict) and (self.properties or self.others):
            return {
                key: self.of(key).without_stray_nulls(item)
                for key, item in value.items()
                if item is not None or "null" in self.of(key).kinds
            }
        return value


def kind_of(value: Any) -> str:
    return _KINDS[type(value)]


def shape_of(root: dict[str, Any]) -> Shape:
    parts = 0

    def read(schema: Any, above: tuple[int, ...]) -> Shape:
        nonlocal parts
        if not isinstance(schema, dict):
            return Shape(frozenset() if schema is False else ANY)
        parts += 1
        if id(schema) in above or len(above) > _MOST_DEPTH or parts > _MOST_PARTS:
            return _plain(schema)

        def inner(part: Any) -> Shape:
            return read(part, (*above, id(schema)))

        properties = field_of(schema, "properties", dict)
        own = replace(
            _plain(schema),
            properties={key: inner(part) for key, part in properties.items()},
            others=None
            if "patternProperties" in schema
            else inner(schema.get("additionalProperties")),
            items=None if "prefixItems" in schema else inner(schema.get("items")),
        )
        shapes = [own, *map(inner, field_of(schema, "allOf", list))]
        if reference := field_of(schema, "$ref", str):
            shapes.append(inner(_found(root, reference)))
        for key in ("anyOf", "oneOf"):
            if options := [inner(option) for option in field_of(schema, key, list)]:
                shapes.append(_union(options))
        shape = reduce(_both, shapes)
        return replace(shape, kinds=shape.kinds | {"null"}) if schema.get("nullable") else shape

    return read(root, ())


def _plain(schema: dict[str, Any]) -> Shape:
    """What a schema says without its parts."""
    values = [schema["const"]] if "const" in schema else field_of(schema, "enum", list)
    named = field_of(schema, "type", list) or [schema.get("type")]
    kinds = frozenset(kind for kind in ANY if kind in named)
    if not kinds:
        is_object = "properties" in schema or field_of(schema, "required", list)
        kinds = frozenset(["object"] if is_object else ["array"] if "items" in schema else ANY)
    kinds |= {"integer"} if "number" in kinds else set()
    if values:
        kinds = kinds.intersection(map(kind_of, values)) or kinds
    hints = [f"{key}: {as_json(schema[key])}" for key in _HINTS if schema.get(key) is not None]
    notes = field_of(schema, "description", str), f"({', '.join(hints)})" if hints else ""
    return Shape(
        kinds,
        tuple(values) or None,
        required=tuple(key for key in field_of(schema, "required", list) if isinstance(key, str)),
        notes=tuple(filter(None, notes)),
    )


def _both(a: Shape, b: Shape) -> Shape:
    return Shape(
        a.kinds & b.kinds,
        a.values or b.values,
        _merged(a, b, _both),
        _joined(a.required, b.required),
        _both(a.others, b.others) if a.others and b.others else a.others or b.others,
        _both(a.items, b.items) if a.items and b.items else a.items or b.items,
        _joined(a.notes, b.notes),
    )


def _union(options: list[Shape]) -> Shape:
    shape = reduce(_either, options)
    needs = [" and ".join(k for k in one.required if k not in shape.required) for one in options]
    note = (f"Give {', or '.join(dict.fromkeys(needs))}.",) if all(needs) else ()
    return replace(shape, notes=shape.notes + note)


def _either(a: Shape, b: Shape) -> Shape:
    kinds, notes = a.kinds | b.kinds, _joined(a.notes, b.notes)
    if a.kinds <= {"null"} or b.kinds <= {"null"}:
        return replace(b if a.kinds <= {"null"} else a, kinds=kinds, notes=notes)
    objects = [one for one in (a, b) if "object" in one.kinds] or [a]
    arrays = [one for one in (a, b) if "array" in one.kinds] or [a]
    return Shape(
        kinds,
        a.values + b.values if a.values and b.values else None,
        _merged(a, b, _either),
        tuple(key for key in objects[0].required if key in objects[-1].required),
        _any_of([one.others for one in objects]),
        _any_of([one.items for one in arrays]),
        notes,
    )


def _any_of(shapes: list[Shape | None]) -> Shape | None:
    return reduce(_either, filter(None, shapes)) if all(shapes) else None


def _merged(a: Shape, b: Shape, merge: Callable[[Shape, Shape], Shape]) -> dict[str, Shape]:
    shared = {k: merge(v, b.properties[k]) for k, v in a.properties.items() if k in b.properties}
    return {**a.properties, **b.properties, **shared}


def _joined(a: tuple[str, ...], b: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(a + b))


def _found(root: Any, reference: str) -> Any:
    """Only within the schema: nothing is fetched."""
    start, *steps = unquote(reference).split("/")
    with suppress(LookupError, TypeError, ValueError):
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            root = root[int(key) if isinstance(root, list) else key]
        return root if start == "#" else None
    return None


def field_of(schema: dict[str, Any], key: str, kind: type) -> Any:
    """An empty one, if it is missing or of another kind."""
    return value if isinstance(value := schema.get(key), kind) else kind()


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
