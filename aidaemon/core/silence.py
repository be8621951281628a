"""Tells an answer that asks for nothing to be sent from a report that only mentions the marker."""

import re

from aidaemon.core.turns import SILENT

# Further in, the marker is part of a report.
_EDGE_CHARS = 200
_WORD = SILENT.replace("_", r"\\?_")
_DRESS = r"""[*_`~"'“”‘’\[\]()<>]"""
_MARKER = (
    rf"(?:(?:`{{3,}}+|~{{3,}}+)\w*+\s*\n\s*)?(?:[>#]++ *)?{_DRESS}*+"
    rf"(?:(?:final )?(?:answer|status|result){_DRESS}*+:{_DRESS}*+ *{_DRESS}*+)?"
    rf"{_WORD}(?:{_DRESS}*[.!。])?(?:\s*\n\s*(?:`{{3,}}+|~{{3,}}+))?"
)
_ALONE = re.compile(rf"[\W_]*(?:{_MARKER}|nothing to report)[\W_]*", re.IGNORECASE)
# At either end it must be a line or a sentence of its own.
_FIRST = re.compile(
    rf"{_MARKER}(?:{_DRESS}*+ *(?:\n|:\s|[-–—]+ |[–—]|(?=\())|(?<=[.!。]){_DRESS}*+ )",
    re.IGNORECASE,
)
_LAST = re.compile(
    rf"(?:\n\s*|(?<=[.!…])[*_]* +|(?<=[。！])| [-–—]+ |—){_MARKER}{_DRESS}*\Z", re.IGNORECASE
)
# After a heading or a colon, it speaks for one part of a report, or is quoted.
_LEADS_IN = re.compile(r"(?:^#+ .*|^\*\*.*[^.!]\*\*|[:：][*_]*)\Z", re.MULTILINE)


def beside_silence(answer: str) -> str | None:
    """What else a silent answer says, which may be nothing. None if it is to be sent."""
    text = answer.strip()
    if not text or (len(text) <= _EDGE_CHARS and _ALONE.fullmatch(text)):
        return ""
    if first := _FIRST.match(text, 0, _EDGE_CHARS):
        return text[first.end() :].strip()
    if last := _LAST.search(text, max(len(text) - _EDGE_CHARS, 0)):
        said = text[: last.start()].strip()
        in_code = said.count("```") % 2
        return None if in_code or _LEADS_IN.search(said[-_EDGE_CHARS:]) else said
    return None
