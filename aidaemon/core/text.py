"""Small operations on text that comes from people and models."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

# Markdown's fenced blocks and code spans.
CODE = re.compile(r"(`{3,}+|~{3,}+).*?(?:\1|\Z)|`[^`\n]*+`", re.DOTALL)
# A run of characters that may be combining marks. No writing has as many on one letter.
_MARKS = re.compile(r"([^\w\s\0-\x7f]{30})")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def normalized(form: Literal["NFC", "NFD", "NFKC", "NFKD"], text: str) -> str:
    """`unicodedata` sorts a run of marks in quadratic time, so long runs are taken in pieces."""
    if text.isascii():
        return text
    if "K" in form:
        # The only letters that become marks.
        text = text.replace("\uff9e", "\u3099").replace("\uff9f", "\u309a")
    return "".join(unicodedata.normalize(form, piece) for piece in _MARKS.split(text))


def well_formed(text: str) -> str:
    """Replace lone surrogates and drop NULs, which SQLite and providers reject."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "")


def printable(text: str) -> str:
    """Text from a skill or a model must not be able to drive the terminal that shows it."""
    return _CONTROLS.sub(
        lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n")
    )


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(text.split())
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def clip(text: str, limit: int) -> str:
    """Keep the start and the end, and say how much is missing between them."""
    if len(text) <= limit:
        return text
    kept = max(limit - 50, 0)
    head = kept * 3 // 4
    tail = text[len(text) - (kept - head) :]
    return text[:head] + cut_mark(len(text) - kept) + tail


def cut_mark(characters: int) -> str:
    return f"\n[… {characters:,} characters cut …]\n"


def fenced(text: str) -> str:
    """A Markdown code block that nothing in the text can close."""
    longest = max((len(run) for run in re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text}\n{fence}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that starts with a space, or nothing."""
    nearest = difflib.get_close_matches(word[:100], known, n=1, cutoff=0.6)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(secs: float) -> str:
    minutes, seconds = divmod(max(0, round(secs)), 60)
    hours, minutes = divmod(minutes, 60)
    parts = {"h": hours, "min": minutes, "s": 0 if hours else seconds}
    return " ".join(f"{count} {unit}" for unit, count in parts.items() if count) or "0 s"


def duration(ms: float) -> str:
    return f"{ms:.0f} ms" if ms < 1000 else f"{ms / 1000:.1f} s"


def in_mb(count: int) -> str:
    return f"{count / 2**20:,.1f} MB".replace(".0 ", " ")


def page(text: str, offset: int, limit: int) -> str:
    """A part of a long text, and how to get the next."""
    end = max(offset, 0) + limit
    more = f"\n[{len(text) - end:,} more characters. Read on with offset {end}.]"
    return text[end - limit : end] + (more if end < len(text) else "")
