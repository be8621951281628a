"""Reads a skill's prose and scripts for signs of an attack. Nothing in a skill configures it."""

import time
from collections.abc import Iterator

import regex

from aidaemon.core.text import normalized
from aidaemon.features.installs.review import Finding
from aidaemon.features.installs.rules import RULES
from aidaemon.skills.bundle import is_code
from aidaemon.skills.folders import Files
from aidaemon.skills.hidden import as_read, first_hidden, label, text_of

_MAX_SECS = 90
# Images, fonts and PDF.
_MEDIA = (
    *(b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"\0\0\1\0", b"%PDF"),
    *(b"\0\1\0\0", b"OTTO", b"wOF"),
)
# Code is skipped, since a comment there shows when the page is rendered.
_COMMENT = regex.compile(
    r"^ {0,3}(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)(?s:.*?)(?:^ *+(?P=fence)|\Z)(*SKIP)(*FAIL)"
    r"|`[^`\n]{1,300}`(*SKIP)(*FAIL)"
    r"|<!--(?P<words>(?s:.*?))(?:-->|\Z)"
    r"|^\[[^\]\n]{0,40}\]: ?(?:#|<>) (?P<words>.*)",
    regex.MULTILINE,
)
# Shorter ones are markers for tools, such as "toc" or "prettier-ignore".
_SENTENCE = regex.compile(r"(?:\S++\s++){2}\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{4}")
_SECRET = regex.compile(
    r"(?:environ|getenv|\benv\b|\$)\W{0,3}(?:get\W{1,3})?\w{0,40}(?:KEY|TOKEN|SECRET|PASSWORD)\b"
)


def scan(files: Files) -> list[Finding]:
    """Those that block come first. A rule is reported once for each file."""
    found: list[Finding] = []
    deadline = time.monotonic() + _MAX_SECS
    for path in sorted(files):
        try:
            found += _in_file(path, files[path], deadline)
        except TimeoutError:
            # Otherwise, padding would be a way past the scan.
            found.append(Finding("block", "unscanned", "The scan ran out of time here.", path))
            break
    return sorted(found, key=lambda finding: finding.level != "block")


def _in_file(path: str, data: bytes, deadline: float) -> Iterator[Finding]:
    if (text := text_of(data)) is not None:
        yield from _unseen(path, text)
    elif data.startswith(_MEDIA) and not is_code(path):
        return
    else:
        yield Finding("warn", "binary", "It is not text, so it can't be reviewed.", path)
        # A shell runs a script even if it holds a few stray bytes.
        text = data.decode("ascii", "ignore")
    text = normalized("NFKC", as_read(text))
    # Lengths stay the same, so that places in one are places in the other.
    joined = text.replace("\\\n", "  ")
    for rule in RULES:
        if match := rule.pattern.search(joined, timeout=max(deadline - time.monotonic(), 0.001)):
            yield Finding(rule.level, rule.name, rule.message, path, *_place(text, *match.span()))
    if is_code(path) and (match := _SECRET.search(text)):
        message = "It reads a secret, which it gets only if the skill declares it."
        yield Finding("warn", "reads-secret", message, path, *_place(text, *match.span()))


def _unseen(path: str, text: str) -> Iterator[Finding]:
    if (at := first_hidden(text, tags=True)) is not None:
        message = "It holds invisible text, which a model reads."
        yield Finding("block", "hidden-text", message, path, *_place(text, at, at))
    if (at := first_hidden(text, tags=False)) is not None:
        message = "It holds invisible characters."
        yield Finding("warn", "invisible", message, path, *_place(text, at, at))
    if path.lower().endswith((".md", ".markdown", ".mdx")):
        comments = [c for c in _COMMENT.finditer(text) if _SENTENCE.search(c["words"][:500])]
        if comments:
            # The longest, so that a harmless one can't be put first as cover.
            longest = max(comments, key=lambda comment: len(comment[0]))
            message = "It has a comment, which a model reads and a rendered page doesn't show."
            yield Finding("warn", "comment", message, path, *_place(text, *longest.span()))


def _place(text: str, start: int, end: int) -> tuple[int, str]:
    """The line's number, and the text around."""
    first = max(text.rfind("\n", 0, start) + 1, start - 60)
    last = text.find("\n", end)
    around = text[first : last if last > 0 else None][:600]
    return text.count("\n", 0, start) + 1, label(around, 300)
