"""Turns the bytes of a user's text file into text, whichever editor saved it."""

import re
from contextlib import suppress

from aidaemon.core.errors import InvalidInput

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
# chardet weighs only the start of its input, and plain ASCII tells it nothing. Bytes go in pairs,
# so that UTF-16 stays in step.
_LONG_ASCII = re.compile(rb"(?<=[\t-~]{16})(?:[\t-~]{2}(?=[\t-~]{16}))++")


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Return the text with LF line ends and no byte-order mark; refuse binary data."""
    # Joining files leaves repeated marks; DOS tools and interrupted writes pad the end.
    text = data.decode(encoding or encoding_of(data), "replace").lstrip("\ufeff").rstrip("\x1a\0")
    is_noise = len(_CONTROL.findall(text)) > max(1, len(text) / 50)
    if is_noise or "\0" in text or (not text and b"\0" in data):
        raise _not_text()
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if "\0" not in data.rstrip(b"\0").decode():
            return "utf-8"
    import chardet  # Its tables take 37 MB, and few files need them.

    found = chardet.detect(
        _LONG_ASCII.sub(b"", data.removesuffix(b"\x1a")),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
    )
    if not found["encoding"]:
        raise _not_text()
    return found["encoding"]


def _not_text() -> InvalidInput:
    return InvalidInput("the file holds binary data, not text. Save it as plain text in UTF-8.")
