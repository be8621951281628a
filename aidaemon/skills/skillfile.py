"""Turns the bytes of one skill file into a skill, or says what is wrong and on which line."""

import re
from dataclasses import dataclass
from typing import Any

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput
from aidaemon.skills.header import (
    BrokenSkill,
    fold_key,
    load_yaml,
    read_header,
    starts_with_known_key,
    unquote,
)

MAX_SKILL_BYTES = 1_000_000
_MAX_HEADER_CHARS = 64_000
_MAX_GUESSED_DESCRIPTION = 300
_MAX_WARNINGS = 20

# Word processors and phones turn three hyphens into a long dash.
_FENCE = re.compile(r"-{3,}|-?[–—]{1,3}-?")
_PREAMBLE = re.compile(r"(?:\s|<!--.*?-->|#[^\n]*+)*+", re.DOTALL)
# A skill copied from a chat arrives inside a code block.
_CODE_BLOCK = re.compile(r"(\s*+)(`{3,}+)\w*+ *+(\n---.*\n)\2\s*", re.DOTALL)
# One saved from a terminal brings its colours.
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*+m")
_TRIGGER_SEPARATOR = re.compile(r"[,，、;；\n]")
# A line that is no key after a gap, or a list after a heading that follows no other list item.
_BODY_TEXT = re.compile(
    r"^(?:#.*)?\n(?=[^\s#-])(?!.{0,40}[:：])|^\w.*[^:\s]\n\n++#.*+\n++(?=- )", re.MULTILINE
)
# Headings, rules, badges, lone HTML tags, and labels such as "**Author**: ...".
_NOT_PROSE = re.compile(r"#{1,6}(?:\s|$)|[-=*_\s]*+$|\[?!\[|<[^>]*+>$|\*\*[\w ]++(?:\*\*:|:\*\*)")
_DESCRIPTION_LABEL = re.compile(r"^\**description\**:\**\s*", re.IGNORECASE)
_HERMES_KEYS = ("platforms", "required_environment_variables", "prerequisites")
_NOTHING = ("~", "null", "Null", "NULL")
_TRUE = frozenset({"true", "yes", "y", "on", "1"})
_FALSE = frozenset({"false", "no", "n", "off", "0", ""})


@dataclass(frozen=True)
class SkillFile:
    name: str
    description: str
    body: str
    triggers: tuple[str, ...]
    examples: tuple[str, ...]
    when_to_use: str
    version: str
    manual: bool
    header: dict[str, Any]
    # The header's `metadata`, with what Hermes keeps at the top moved under `hermes`.
    metadata: dict[str, Any]
    # The names of its arguments, perhaps none. None unless the header says that it takes some.
    arguments: tuple[str, ...] | None
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Parts:
    header: list[str]
    header_line: int
    body: str
    warning: str = ""

    def line_of(self, key: str) -> int:
        keys = (fold_key(line.partition(":")[0].strip()) for line in self.header)
        return next((n for n, found in enumerate(keys, self.header_line) if found == key), 1)


def parse_skill(data: bytes, fallback_name: str, *, titled: bool = False) -> SkillFile:
    """Read a skill, named `fallback_name` if it gives no name. Raises only BrokenSkill.

    In a `titled` one, `id` and `title` stand for name and description, and all are optional.
    """
    parts = _cut(_text_of(data))
    header, warnings = read_header(parts.header, parts.header_line)
    if parts.warning and not titled:
        warnings.insert(0, parts.warning)
    fields = _folded(header)
    metadata = _metadata(fields.get("metadata"))
    if titled:
        name_of, about = fields.get("id") or fields.get("name"), fields.get("title")
        fields |= {"name": name_of, "description": fields.get("description") or about}

    def values(key: str) -> list[str]:
        return _strings(fields.get(key)) or _strings(metadata.get(key))

    def warn(key: str, message: str) -> None:
        warnings.append(f"line {parts.line_of(key)}: {message}")

    name = " ".join(" ".join(_strings(fields.get("name"))).split())
    description = " ".join(_strings(fields.get("description")))
    if not description and not parts.body:
        raise BrokenSkill("line 1: the skill has no description and no instructions. Write them.")
    if parts.header and not (name or titled):
        warn("name", "there is no name, so the file's is used. Add `name: ...`.")
    if parts.header and not (description or titled):
        warn("description", "the first paragraph stands in as description. Add `description: ...`.")
    if not parts.body:
        warn("", "the skill has no instructions. Write them below the closing `---`.")
    manual = "".join(values("disable-model-invocation")).lower()
    if manual not in _TRUE | _FALSE:
        warn("disable-model-invocation", "this value is taken as true. Write true or false.")
    for key in ("triggers", "examples"):
        if isinstance(fields.get(key, metadata.get(key)), dict):
            warn(key, f"`{key}` holds keys and is ignored. Write one `- item` on each line.")

    return SkillFile(
        name=name or " ".join(fallback_name.split()),
        description=description or _first_paragraph(parts.body),
        body=parts.body,
        triggers=_triggers(fields.get("triggers"), metadata.get("triggers")),
        examples=_examples(fields.get("examples") or metadata.get("examples")),
        when_to_use="; ".join(values("when-to-use")),
        version=next(iter(values("version") or values("jarvis/version")), ""),
        manual=manual not in _FALSE,
        header=header,
        metadata=_with_hermes_keys(header),
        arguments=_arguments(fields),
        warnings=tuple(warnings[:_MAX_WARNINGS]),
    )


def body_of(data: bytes) -> str:
    """The instructions of a file that `parse_skill` has accepted, in whichever format."""
    return _cut(_text_of(data)).body


def _text_of(data: bytes) -> str:
    if len(data) > MAX_SKILL_BYTES:
        raise BrokenSkill(
            f"line 1: the file is over {MAX_SKILL_BYTES:,} bytes. "
            "Move reference material to files beside it."
        )
    try:
        text = decode_text(data)
    except InvalidInput as error:
        raise BrokenSkill(f"line 1: {error}") from None
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if not text.strip():
        raise BrokenSkill("line 1: the file is empty. Write the skill, or delete the file.")
    if text.startswith("{\\rtf"):
        raise BrokenSkill("line 1: the file is rich text (RTF). Save it as plain text.")
    block = _CODE_BLOCK.fullmatch(text)
    return block[1] + block[3] if block else text


def _cut(text: str) -> _Parts:
    """Separate header from body. Blank lines, comments and a title may come before the header."""
    preamble = text[: match.end()] if (match := _PREAMBLE.match(text)) else ""
    start = preamble.count("\n")
    lines = text.split("\n")
    if _FENCE.fullmatch(lines[start].strip()):
        following = next((line for line in lines[start + 1 :] if line.strip()), "")
        if not preamble.strip() or starts_with_known_key(following):
            margin = lines[start].index(lines[start].strip())
            return _cut_at_fence(lines, start + 1, margin)
    elif not preamble.strip() and starts_with_known_key(lines[start]):
        return _cut_unopened(lines, start)
    warning = (
        "line 1: there is no header, so the file's name and first paragraph are used. "
        "Add `name:` and `description:` between two `---` lines at the top."
    )
    return _Parts([], 1, _body(lines), warning)


def _cut_at_fence(lines: list[str], start: int, margin: int) -> _Parts:
    for end in range(start, len(lines)):
        # An indented rule belongs to a multi-line value.
        if _is_fence(lines[end]) and lines[end][: margin + 2].strip():
            header = _within_limit(lines[start:end], start + 1)
            _refuse_body_text(header, start + 1)
            return _Parts(header, start + 1, _body(lines[end + 1 :]))
    raise BrokenSkill(
        f"line {start}: the header that opens here is never closed. "
        "Add a line with `---` after its last key."
    )


def _cut_unopened(lines: list[str], start: int) -> _Parts:
    ends = (n for n in range(start, len(lines)) if not lines[n].strip() or _is_fence(lines[n]))
    end = next(ends, len(lines))
    warning = f"line {start + 1}: the header has no opening `---`. Put it between two such lines."
    header = _within_limit(lines[start:end], start + 1)
    return _Parts(header, start + 1, _body(lines[end + 1 :]), warning)


def _is_fence(line: str) -> bool:
    return line.rstrip() == "..." or bool(_FENCE.fullmatch(line.strip()))


def _within_limit(header: list[str], line: int) -> list[str]:
    if sum(map(len, header)) + len(header) > _MAX_HEADER_CHARS:
        raise BrokenSkill(
            f"line {line}: the header is over {_MAX_HEADER_CHARS:,} characters. "
            "Close it with `---` and put long text below that."
        )
    return header


def _refuse_body_text(header: list[str], first_line: int) -> None:
    """Without its closing dashes, a header runs on to the first rule in the instructions."""
    stray = _BODY_TEXT.search(text := "\n".join(header))
    if stray and load_yaml(text, first_line) is None:
        line = first_line + text.count("\n", 0, stray.end())
        raise BrokenSkill(
            f"line {line}: this text is inside the header. "
            "Close the header with `---` above it, or indent it if it continues a value."
        )


def _body(lines: list[str]) -> str:
    text = "\n".join(lines).rstrip()
    # The first line keeps its indent, which in Markdown makes it code.
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]


def _folded(values: dict[str, Any]) -> dict[str, Any]:
    """Keys by their usual spelling; where `Name` and `name` both occur, `name` wins."""
    usual_last = sorted(values, key=str.islower)
    folded = {fold_key(key): values[key] for key in usual_last}
    # A skill may be called "null", but elsewhere the word means that there is no value.
    return {key: value for key, value in folded.items() if key == "name" or value not in _NOTHING}


def _metadata(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = load_yaml(value, 1)
    if not isinstance(value, dict):
        return {}
    return {key.removeprefix("aidaemon/"): item for key, item in _folded(value).items()}


def _with_hermes_keys(header: dict[str, Any]) -> dict[str, Any]:
    metadata = value if isinstance(value := header.get("metadata"), dict) else {}
    if not (moved := {key: header[key] for key in _HERMES_KEYS if key in header}):
        return metadata
    block = metadata.get("hermes")
    return metadata | {"hermes": (block if isinstance(block, dict) else {}) | moved}


def _arguments(fields: dict[str, Any]) -> tuple[str, ...] | None:
    if fields.keys().isdisjoint(("arguments", "argument-hint")):
        return None
    return tuple(" ".join(_strings(fields.get("arguments"))).split())


def _strings(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    texts = (item.strip() for item in items if isinstance(item, str))
    return [text for text in texts if text]


def _triggers(*values: Any) -> tuple[str, ...]:
    unique: dict[str, str] = {}
    for value in values:
        phrases = _strings(value)
        if isinstance(value, str) and phrases:
            phrases = _TRIGGER_SEPARATOR.split(phrases[0].removeprefix("[").removesuffix("]"))
        for phrase in phrases:
            trigger = " ".join(unquote(phrase.strip()).split())
            unique.setdefault(trigger.casefold(), trigger)
    return tuple(filter(None, unique.values()))


def _examples(value: Any) -> tuple[str, ...]:
    """Requests hold commas, so only a line break separates those given as one text."""
    if isinstance(value, str):
        value = [line.strip().removeprefix("- ") for line in value.split("\n")]
    return tuple(_strings(value))


def _first_paragraph(body: str) -> str:
    paragraph: list[str] = []
    in_code = False
    for raw in body.split("\n"):
        line = _DESCRIPTION_LABEL.sub("", raw.strip())
        is_code_fence = line.startswith(("```", "~~~"))
        in_code ^= is_code_fence
        if not (in_code or is_code_fence or _NOT_PROSE.match(line)):
            paragraph.append(line)
        elif paragraph:
            break
    text = " ".join(paragraph) or body.partition("\n")[0].strip("# ")
    if len(text) > _MAX_GUESSED_DESCRIPTION:
        return text[:_MAX_GUESSED_DESCRIPTION].rstrip() + "…"
    return text
