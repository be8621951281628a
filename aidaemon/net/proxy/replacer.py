"""Replacing in bytes that come a piece at a time."""

import html
import json
from collections.abc import Callable, Mapping
from functools import lru_cache

import regex

# The most bytes that an escape may take for one byte.
_MAX_ESCAPE = 12


class Replacer:
    """It holds back only an ending that may be the start of a match, so streams stay prompt."""

    def __init__(
        self,
        pairs: Mapping[bytes, bytes],
        found: Callable[[bytes], None] = lambda old: None,
        *,
        escaped: bool = False,
    ) -> None:
        """With `escaped`, it also finds what is written as in a URL, in JSON or in HTML."""
        self._pairs = pairs
        self._patterns = {old: _pattern(old, escaped) for old in pairs}
        self._found = found
        self._held = b""

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        data = self._held + data
        undecided = len(data) if last else self._undecided(data)
        matches = [
            (*match.span(), old)
            for old, pattern in self._patterns.items()
            for match in pattern.finditer(data, overlapped=True)
        ]
        pieces, done = [], 0
        for start, end, old in sorted(matches, key=lambda match: (match[0], -match[1])):
            if done <= start < undecided:
                self._found(old)
                pieces += [data[done:start], self._pairs[old]]
                done = end
        cut = max(done, undecided)
        self._held = data[cut:]
        return b"".join([*pieces, data[done:cut]])

    def whole(self, data: bytes) -> bytes:
        return self.feed(data, last=True)

    def _undecided(self, data: bytes) -> int:
        earliest = len(data)
        for old, pattern in self._patterns.items():
            start = max(0, len(data) - len(old) * _MAX_ESCAPE)
            while start < earliest and (match := pattern.search(data, start, partial=True)):
                if match.partial:
                    earliest = min(earliest, match.start())
                start = match.start() + 1
        return earliest


@lru_cache(256)
def _pattern(old: bytes, escaped: bool) -> regex.Pattern[bytes]:
    if not escaped:
        return regex.compile(regex.escape(old))
    return regex.compile(b"".join(map(_spellings, old.decode(errors="surrogateescape"))))


def _spellings(character: str) -> bytes:
    """No two encoders escape the same characters, and some escape twice."""
    plain = character.encode(errors="surrogateescape")
    if plain.isalnum():
        return plain
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).encode().split()
    escapes = [
        b"".join(b"%%(?:25)?%02x" % byte for byte in plain),
        b"".join(rb"\\{1,2}u" + unit for unit in units),
        b"&#(?:0{0,2}%d|x0{0,2}%x);" % (ord(character), ord(character)),
    ]
    exact = [plain]
    if character.isascii():
        once = r"\/" if character == "/" else json.dumps(character)[1:-1]
        exact += [s.encode() for s in (once, json.dumps(once)[1:-1], html.escape(character))]
        exact += [b"+"] * (character == " ")
    longest_first = sorted(set(exact), key=len, reverse=True)
    return b"(?:(?i:%b)|%b)" % (b"|".join(escapes), b"|".join(map(regex.escape, longest_first)))
