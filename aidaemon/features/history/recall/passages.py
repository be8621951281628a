"""What was said, in pieces small enough that several fit beside a message."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_CHARS = 600

# The best place to cut comes first.
_BREAKS = tuple(
    map(re.compile, (r"(?s).*\n\n", r"(?s).*\n", r"(?s).*(?:[.!?] |[。！？])", r".*\s"))
)


class Passage(NamedTuple):
    id: int
    source: int
    part: int
    at: int
    role: str
    # Who is talking, where there are several.
    speaker: str
    mark: str
    text: str


class Hit(NamedTuple):
    passage: Passage
    score: float
    # It has one of the subject's words itself, and is not just near one that does.
    has_a_word: bool
    # How much of the message's subject it covers, in words.
    share: float
    # From 1 up, it is too like the message for that to be chance.
    match: float


def split(text: str) -> Iterator[str]:
    """Joined again, the pieces are the text."""
    start = 0
    while len(text) - start > MAX_CHARS:
        limit = start + MAX_CHARS
        found = (one.match(text, start + MAX_CHARS // 3, limit) for one in _BREAKS)
        end = next((match.end() for match in found if match), limit)
        yield text[start:end]
        start = end
    if text:
        yield text[start:]
