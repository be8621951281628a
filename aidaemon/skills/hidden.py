"""Text that a model reads and a person doesn't see."""

import regex

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line

_TAG_OFFSET = 0xE0000
# Emoji use invisible characters too. Only these three flags are spelled with tags.
_FLAGS = "|".join(
    "".join(chr(_TAG_OFFSET + ord(letter)) for letter in region)
    for region in ("gbeng", "gbsct", "gbwls")
)
_JOINING = r"\p{Arabic}\p{Devanagari}\p{Bengali}\p{Malayalam}\p{Sinhala}\p{Kannada}\p{Telugu}"
_HONEST = (
    rf"\U0001f3f4(?:{_FLAGS})\U000e007f"
    r"|(?<=\p{Emoji})[\ufe0e\ufe0f]"
    r"|(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)\u200d(?=\p{Extended_Pictographic})"
    rf"|(?<=[{_JOINING}])[\u200c\u200d]"
)
_HIDDEN = regex.compile(
    # The first line only saves time.
    r"(?=[^\t\n -~])(?:"
    rf"(?:{_HONEST})(*SKIP)(*FAIL)"
    r"|(?P<tags>[\U000e0000-\U000e007f]+)"
    r"|[\p{Default_Ignorable_Code_Point}\p{Cs}\x00-\x08\x0b\x0d-\x1f\x7f-\x9f])"
)


def text_of(data: bytes) -> str | None:
    try:
        return decode_text(data)
    except InvalidInput:
        return None


def visible(text: str) -> str:
    return _HIDDEN.sub(
        lambda found: (
            f"⟦hidden: {_spelled(found[0])}⟧" if found["tags"] else f"⟦U+{ord(found[0]):04X}⟧"
        ),
        text,
    )


def as_read(text: str) -> str:
    """As a model may take it, so that no invisible character splits a word that a rule wants."""
    return _HIDDEN.sub(lambda found: _spelled(found[0]) if found["tags"] else "", text)


def first_hidden(text: str, *, tags: bool) -> int | None:
    found = (match for match in _HIDDEN.finditer(text) if bool(match["tags"]) == tags)
    return next((match.start() for match in found), None)


def label(text: str, limit: int) -> str:
    """A stranger's words, fit for one line of a listing."""
    return one_line(visible(one_line(text, limit)), limit)


def _spelled(tags: str) -> str:
    letters = (chr(ord(tag) - _TAG_OFFSET) for tag in tags)
    return "".join(filter(str.isprintable, letters))
