"""Turns the bytes of a user's text file into text, whichever editor saved it."""

import re
from contextlib import suppress

from aidaemon.core.errors import InvalidInput

_NOT_CONTROL = bytes([*range(0x09, 0x0E), 0x1B, *range(0x20, 0x100)])
# chardet weighs only the start of its input, and plain ASCII tells it nothing. Bytes go in pairs,
# so that UTF-16 stays in step.
_LONG_ASCII = re.compile(rb"(?<=[\t-~]{16})(?:[\t-~]{2}(?=[\t-~]{16}))++")
# A few signs such as £ fit many code pages, and this is by far the commonest.
_ODDS = {"cp1252": 1.6}


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Return the text with LF line ends and no byte-order mark; refuse binary data."""
    # Joining files leaves repeated marks; DOS tools and interrupted writes pad the end.
    text = data.decode(encoding or encoding_of(data), "replace").lstrip("\ufeff").rstrip("\x1a\0")
    controls = text.encode(errors="ignore").translate(None, _NOT_CONTROL)
    is_noise = len(controls) > max(1, len(text) / 50)
    if is_noise or "\0" in text or (not text and b"\0" in data):
        raise _not_text()
    if "\r" not in text:
        return text
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode():
            return "utf-8"
    text = data.rstrip(b"\0").decode(errors="ignore")
    broken = len(data.rstrip(b"\0")) - len(text.encode())
    # A stray byte doesn't make UTF-8 a code page.
    if "\0" not in text and 3 * broken <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    import chardet  # Its tables take 37 MB, and few files need them.

    guesses = chardet.detect_all(
        _LONG_ASCII.sub(b"", data.removesuffix(b"\x1a")),
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
    )
    best = max(guesses, key=lambda one: one["confidence"] * _ODDS.get(one["encoding"] or "", 1))
    if not best["encoding"]:
        raise _not_text()
    return best["encoding"]


def _not_text() -> InvalidInput:
    return InvalidInput("the file holds binary data, not text. Save it as plain text in UTF-8.")
