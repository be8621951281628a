"""Reads the changes out of the model's answer, in whichever form it chose."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from aidaemon.core.text import one_line, well_formed

_MOST_CHANGES = 30
_ANSWER_CHARS = 20_000
_MOST_STARTS = 200
_START = re.compile(r"[\[{]")
_RETIRING = ("retire", "retired", "remove", "delete", "forget")
_IDLE = ("none", "keep", "skip", "ignore")


@dataclass(frozen=True)
class Change:
    retires: bool
    category: str
    key: str
    value: str
    quote: str


def changes_in(answer: str) -> list[Change] | None:
    """None if it holds no JSON. Of one that was cut short, the whole objects count."""
    text, found, end = answer[:_ANSWER_CHARS], None, 0
    for start in islice(_START.finditer(text), _MOST_STARTS):
        if start.start() < end:
            continue
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            found = [*(found or ()), *_changes(value, "")]
        except (ValueError, RecursionError):
            continue
    return found and found[:_MOST_CHANGES]


def _changes(value: object, listed_under: str) -> Iterator[Change]:
    if isinstance(value, list):
        for item in value:
            yield from _changes(item, listed_under)
    elif isinstance(value, dict) and "key" not in value:
        for name, item in value.items():
            yield from _changes(item, name)
    elif isinstance(value, dict):
        action = (_text(value.get("action") or value.get("op")) or listed_under).lower()
        parts = (_text(value.get(name)) for name in ("category", "key", "value", "quote"))
        if action not in _IDLE:
            yield Change(action in _RETIRING, *parts)


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(filter(None, map(_text, value)))
    return one_line(well_formed(str(value))) if isinstance(value, str | int | float) else ""
