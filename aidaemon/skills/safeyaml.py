"""Loads a stranger's YAML, with limits on its depth and on what its aliases expand to."""

from typing import Any

import yaml

from aidaemon.core.errors import InvalidInput

# Every scalar stays text, so `no` and `1.10` mean what they say.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_MAX_DEPTH = 20
_MAX_ALIAS_GROWTH = 20


class BrokenSkill(InvalidInput):
    """The message reads "line N: cause. Fix."; the caller adds the path."""


def load_yaml(text: str, line: int) -> Any:
    """Return strings, lists and dicts, or None if the text is not YAML."""
    try:
        return _Builder(text, line).document()
    except yaml.YAMLError as error:
        # The scanner looks ahead, so it can meet its own, higher limit before ours applies.
        if "nesting depth" in str(error):
            check_depth(_MAX_DEPTH + 1, line)
        return None


class _Builder:
    """Builds values from parser events, as `yaml.load` overflows the C stack on deep nesting."""

    def __init__(self, text: str, line: int) -> None:
        self._events = yaml.parse(text, LOADER)
        self._line = line
        self._anchors: dict[str, Any] = {}
        self._budget = len(text) * _MAX_ALIAS_GROWTH

    def document(self) -> Any:
        roots = [self._value(e, 0) for e in self._events if isinstance(e, yaml.NodeEvent)]
        return roots[0] if len(roots) == 1 else None

    def _value(self, event: Any, depth: int) -> Any:
        check_depth(depth, self._line)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise yaml.YAMLError("a word after an asterisk")
            self._charge(self._anchors[event.anchor], depth)
            return self._anchors[event.anchor]
        if (event.tag or "").startswith("!"):
            raise yaml.YAMLError("a word after an exclamation mark")
        value = event.value if isinstance(event, yaml.ScalarEvent) else self._nested(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _nested(self, start: yaml.Event, depth: int) -> Any:
        items = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self._value(event, depth + 1))
        if isinstance(start, yaml.SequenceStartEvent):
            return items
        if not all(isinstance(key, str) for key in items[::2]):
            raise yaml.YAMLError("a {{placeholder}}")
        values = dict(zip(items[::2], items[1::2], strict=True))
        merged = values.pop("<<") if isinstance(values.get("<<"), dict) else {}
        return merged | values

    def _charge(self, value: Any, depth: int) -> None:
        check_depth(depth, self._line)
        self._budget -= len(value) + 1
        if self._budget < 0:
            raise BrokenSkill(
                f"line {self._line}: the header's aliases expand too far. Write the values out."
            )
        if not isinstance(value, str):
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                self._charge(item, depth + 1)


def check_depth(depth: int, line: int) -> None:
    if depth > _MAX_DEPTH:
        raise BrokenSkill(f"line {line}: the header nests over {_MAX_DEPTH} levels. Flatten it.")
