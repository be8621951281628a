"""Reads the lines of a skill's header: as YAML where it can, as the author meant where not."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from aidaemon.core.errors import InvalidInput

_TEXT_KEYS = frozenset({"name", "description"})
_PROSE_KEYS = _TEXT_KEYS | {"when-to-use", "triggers", "examples"}
_KNOWN_KEYS = _PROSE_KEYS | {"version", "metadata", "disable-model-invocation"}

_KEY = re.compile(r"""(["']?)(\w[\w./-]*+(?: [\w./-]++){0,2})\1\s*+([:：](?!//).*)""")
_ITEM = re.compile(r"[-*•–](?:\s|$)")
_BLOCK_INDICATOR = re.compile(r"[|>][-+\d]{0,2}(?:\s++#.*)?")
_COMMENT = re.compile(r"(?:^|\s)#.*")
# In prose "#12" and "#general" are words, while "# note" is still a comment.
_PROSE_COMMENT = re.compile(r"(?:^|\s)#++(?:\s.*|$)")
_ESCAPED_EMOJI = re.compile(r"\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}", re.IGNORECASE | re.ASCII)
_CLOSING_QUOTES = {'"': '"”', "'": "'’", "“": '”"', "”": "”", "„": "“”", "‘": "’'"}
# Every scalar stays text, so `no` and `1.10` mean what they say.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_MAX_DEPTH = 20
_MAX_ALIAS_GROWTH = 20


@dataclass
class _Entry:
    """A `key: head` or `- head` line, and the lines that continue it."""

    line: int
    key: str
    head: str
    spaced: bool = True
    rest: list[str] = field(default_factory=list)


def fold_key(key: str) -> str:
    return key.lower().replace("_", "-").replace(" ", "-")


def starts_with_known_key(line: str) -> bool:
    match = _KEY.match(line.strip())
    return match is not None and fold_key(match[2]) in _KNOWN_KEYS


def unquote(text: str) -> str:
    """Drop quotes that wrap the whole text, but not those of `"this" or "that"`."""
    closers = _CLOSING_QUOTES.get(text[:1], "")
    if len(text) < 2 or text[-1] not in closers:
        return text
    first = re.search(rf"(?<!\w)[{text[0]}]\w|(?P<closing>[{closers}])(?!\w)", text[1:-1])
    return text if first and first["closing"] else text[1:-1]


def read_header(lines: list[str], first_line: int) -> tuple[dict[str, Any], list[str]]:
    """Return the header's values, all scalars as strings, and warnings about what was repaired."""
    reader = _Reader()
    parsed = load_yaml("\n".join([*lines, ""]), first_line)
    # YAML takes `description:Use for`, and a key indented with no-break spaces, for new keys.
    if not isinstance(parsed, dict) or any(
        k != k.strip() or starts_with_known_key(k) for k in parsed
    ):
        parsed = None
    values = reader.mapping(_split(lines, first_line), parsed, depth=0)
    return values, [warning for _, warning in sorted(reader.warnings.items())]


class _Reader:
    """Keeps YAML's reading of each entry, unless there is none or it loses the author's words."""

    def __init__(self) -> None:
        self.warnings: dict[int, str] = {}

    def mapping(self, entries: list[_Entry], parsed: Any, depth: int) -> dict[str, Any]:
        values: dict[str, Any] = dict(parsed or {})
        latest: dict[str, _Entry] = {}
        for entry in entries:
            if not entry.key and parsed is None:
                self._warn(entry, "this is not a `key: value` line and is ignored. Remove it.")
            elif parsed is None or entry.key in parsed:
                if entry.key in latest:
                    self._warn(entry, f"`{entry.key}` is set again and this one counts. Keep one.")
                latest[entry.key] = entry
        for key, entry in latest.items():
            values[key] = self._value(entry, fold_key(key), values.get(key), depth)
        return values

    def _value(self, entry: _Entry, key: str, value: Any, depth: int) -> Any:
        _check_depth(depth, entry.line)
        if value is None:
            value = self._alone(entry)
        has_children = key not in _TEXT_KEYS and not _PROSE_COMMENT.sub("", entry.head)
        if has_children and (value is None or key in _KNOWN_KEYS):
            children = _split(entry.rest, entry.line + 1)
            if children and children[0].key == "-":
                return self._list(children, key, value, depth + 1)
            if children and children[0].key and key not in _PROSE_KEYS:
                return self.mapping(children, value if isinstance(value, dict) else None, depth + 1)
        if value is None or _misread(entry, key, value):
            text = _text(entry, key)
            self._warn(entry, "YAML would misread this value; read as written. Put it in quotes.")
            if key not in _TEXT_KEYS and text.startswith("["):
                return [unquote(i.strip()) for i in text.strip("[]").split(",") if i.strip()]
            return text
        if key == "description" and isinstance(value, str) and _lost_comment(entry, value):
            self._warn(entry, "the text after ` #` is a comment. Quote the value to keep it.")
        return value

    def _list(self, items: list[_Entry], key: str, parsed: Any, depth: int) -> list[Any]:
        if not isinstance(parsed, list):
            parsed = [None] * len(items)
        elif len(parsed) != len(items):
            return parsed
        pairs = zip(items, parsed, strict=True)
        return [self._value(item, key, value, depth) for item, value in pairs]

    def _alone(self, entry: _Entry) -> Any:
        rest = [" " * (_indent(line) + 2) + line.lstrip() for line in entry.rest]
        unindented = entry.head and any(line[:1].isalnum() for line in entry.rest)
        if not entry.spaced or unindented or any(map(_has_odd_indent, entry.rest)):
            self._warn(entry, "odd spacing. Write `key: value`; indent further lines with spaces.")
        text = "\n".join([f"{'-' if entry.key == '-' else 'key:'} {entry.head}", *rest, ""])
        # JSON writers escape an emoji as two halves, which YAML refuses.
        text = _ESCAPED_EMOJI.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
        parsed = load_yaml(text, entry.line)
        if isinstance(parsed, dict):
            parsed = list(parsed.values())
        return parsed[0] if parsed and len(parsed) == 1 else None

    def _warn(self, entry: _Entry, message: str) -> None:
        self.warnings[entry.line] = f"line {entry.line}: {message}"


def _split(lines: list[str], first_line: int) -> list[_Entry]:
    entries: list[_Entry] = []
    margin = 0
    for number, line in enumerate(lines, first_line):
        text = line.strip()
        if entries and not _starts_entry(line, margin, entries[-1]):
            entries[-1].rest.append(line)
        elif text and not text.startswith("#"):
            margin = min(margin, _indent(line)) if entries else _indent(line)
            if _ITEM.match(text):
                entries.append(_Entry(number, "-", text[1:].strip()))
            elif match := _KEY.match(text):
                aligned = _indent(line) == margin and not _has_odd_indent(line)
                spaced = aligned and match[3][:2] in (":", ": ", ":\t")
                entries.append(_Entry(number, match[2], match[3][1:].strip(), spaced))
            else:
                entries.append(_Entry(number, "", text))
    return entries


def _starts_entry(line: str, margin: int, current: _Entry) -> bool:
    text = line.strip()
    if current.key == "-":
        return _indent(line) <= margin + 1 and bool(_ITEM.match(text))
    if _indent(line) <= margin:
        return bool(_KEY.match(text))
    # A key indented by accident, unlike a paragraph such as "Examples: ..." in a description.
    after_plain_value = current.head[:1].isalnum() and not current.rest
    return after_plain_value and text[:1].islower() and starts_with_known_key(text)


def _misread(entry: _Entry, key: str, value: Any) -> bool:
    if entry.head.startswith(('"', "'", "|", ">")):
        return False
    if not isinstance(value, str):
        one_line = not any(line.strip() for line in entry.rest)
        return key in _TEXT_KEYS or (key in _PROSE_KEYS and entry.key == "-" and one_line)
    if key in _KNOWN_KEYS and unquote(entry.head) != entry.head:
        return True
    return key in _PROSE_KEYS and _text(entry, key).count("#") > value.count("#")


def _lost_comment(entry: _Entry, value: str) -> bool:
    """A comment set off by two spaces is deliberate; one in mid-sentence may not be."""
    return entry.head.startswith(f"{value} # ")


def _text(entry: _Entry, key: str) -> str:
    if _BLOCK_INDICATOR.fullmatch(entry.head):
        lines = [line.strip() for line in entry.rest]
        if entry.head.startswith("|"):
            return "\n".join(lines).strip()
    else:
        comment = _PROSE_COMMENT if key in _PROSE_KEYS else _COMMENT
        rest = [line for line in entry.rest if not line.lstrip().startswith("#")]
        lines = [comment.sub("", line).strip() for line in (entry.head, *rest)]
    paragraphs = "\n".join(lines).strip().split("\n\n")
    return unquote("\n".join(paragraph.replace("\n", " ").strip() for paragraph in paragraphs))


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _has_odd_indent(line: str) -> bool:
    return bool(line.strip()) and line.lstrip(" ")[0].isspace()


class BrokenSkill(InvalidInput):
    """The message reads "line N: cause. Fix."; the caller adds the path."""


def load_yaml(text: str, line: int) -> Any:
    """Strings, lists and dicts, or None if it is not YAML. Depth and aliases are limited."""
    try:
        return _Builder(text, line).document()
    except yaml.YAMLError as error:
        # The scanner looks ahead, so it can meet its own, higher limit before ours applies.
        if "nesting depth" in str(error):
            _check_depth(_MAX_DEPTH + 1, line)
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
        _check_depth(depth, self._line)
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
        _check_depth(depth, self._line)
        self._budget -= len(value) + 1
        if self._budget < 0:
            raise BrokenSkill(
                f"line {self._line}: the header's aliases expand too far. Write the values out."
            )
        if not isinstance(value, str):
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                self._charge(item, depth + 1)


def _check_depth(depth: int, line: int) -> None:
    if depth > _MAX_DEPTH:
        raise BrokenSkill(f"line {line}: the header nests over {_MAX_DEPTH} levels. Flatten it.")
