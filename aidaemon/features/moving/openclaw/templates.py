"""Tells what a person or their agent wrote in a workspace file from OpenClaw's starting text."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

_MARKUP = re.compile(r"[\W_]+")
_BULLET = re.compile(r"^\s*([-*+]|\d+[.)])\s+")
_PLACEHOLDER = re.compile(r"\s*[_*]\([^\n]*\)[_*][ \t]*$", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n(\w+:.*\n(?:[ \t].*\n)*)+---\n")


class Entry(NamedTuple):
    """A paragraph, or an item of a list with all that is below it."""

    heading: str
    text: str
    is_item: bool = False
    # The HTML comment before it, in which USER.md says whether it still holds.
    comment: str = ""


def fingerprint(line: str) -> str:
    """Versions differ in their dashes, quotes and emphasis, so only the words count."""
    words = _MARKUP.sub("", line).lower() or line.strip()
    return hashlib.blake2b(words.encode(), digest_size=5).hexdigest()


@cache
def _known() -> frozenset[str]:
    """`python -m benchmarks.openclaw_templates` writes the file."""
    return frozenset(Path(__file__).with_name("templates.txt").read_text().split())


def own_entries(text: str) -> Iterator[Entry]:
    for entry in entries(text):
        lines = filter(str.strip, entry.text.splitlines())
        if any(fingerprint(line) not in _known() for line in lines):
            heading = "" if fingerprint(entry.heading) in _known() else entry.heading
            yield entry._replace(heading=heading, text=_PLACEHOLDER.sub("", entry.text))


def entries(text: str) -> Iterator[Entry]:
    text = _FRONT_MATTER.sub("", re.sub(r"\r\n?", "\n", text))
    lines, heading, comment = text.split("\n"), "", ""
    for token in MarkdownIt().disable("inline").parse(text):
        is_item = token.type == "list_item_open"
        if not token.map or token.level != is_item or token.type.endswith(("list_open", "hr")):
            continue
        block = "\n".join(lines[slice(*token.map)]).strip()
        if token.type == "heading_open":
            heading, comment = block.split("\n")[0].strip("# "), ""
        elif block.startswith("<!--") and block.endswith("-->"):
            comment = block
        else:
            yield Entry(heading, _BULLET.sub("", block) if is_item else block, is_item, comment)
            comment = ""
