"""Placeholders become secrets on the way out, and secrets become placeholders on the way back."""

import base64
import binascii
import html
import json
import re
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import quote, quote_plus

from aidaemon.net.proxy.permit import Secret

# Shorter values turn up in answers by chance, and replacing them there would spoil those.
MIN_MASKED = 6

Encoding = Callable[[str], str]


def in_path(value: str) -> str:
    """Tokens such as 123:abc and T0/B0/x are meant to stand in a path as they are."""
    return quote(value, safe="/:@=+,", errors="surrogateescape")


def in_query(value: str) -> str:
    return quote(value, safe="", errors="surrogateescape")


def in_json(value: str) -> str:
    return json.dumps(value)[1:-1]


def encoding_for(content_type: bytes) -> Encoding:
    kind = content_type.partition(b";")[0].lower()
    if b"json" in kind:
        return in_json
    if kind.rstrip().endswith((b"/xml", b"+xml")):
        return html.escape
    return in_query if b"x-www-form-urlencoded" in kind else str


class Replacer:
    """Replaces in a stream. It holds back only an ending that may be the start of a match."""

    def __init__(
        self, pairs: Mapping[bytes, bytes], found: Callable[[bytes], None] = lambda old: None
    ) -> None:
        self._pairs = pairs
        self._found = found
        self._held = b""

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        data = self._held + data
        undecided = len(data) if last else self._undecided(data)
        pieces, done = [], 0
        # Looking for plain bytes is many times faster than a pattern with alternatives.
        if present := sorted((old for old in self._pairs if old in data), key=len, reverse=True):
            for match in re.finditer(b"|".join(map(re.escape, present)), data):
                if match.start() >= undecided:
                    break
                self._found(match[0])
                pieces += [data[done : match.start()], self._pairs[match[0]]]
                done = match.end()
        cut = max(done, undecided)
        self._held = data[cut:]
        return b"".join([*pieces, data[done:cut]])

    def whole(self, data: bytes) -> bytes:
        return self.feed(data, last=True)

    def _undecided(self, data: bytes) -> int:
        earliest = len(data)
        for old in self._pairs:
            start = max(0, len(data) - len(old) + 1)
            while (start := data.find(old[:1], start, earliest)) >= 0:
                if old.startswith(data[start:]):
                    earliest = start
                start += 1
        return earliest


class Swap:
    """For one request and its answer."""

    def __init__(
        self, secrets: Sequence[Secret], given: Sequence[Secret], withhold: Callable[[str], None]
    ) -> None:
        """Of all the job's `secrets`, those `given` are filled in. `withhold` hears of others."""
        self.given = given
        # Basic credentials as they went out, and as the job wrote them.
        self.credentials: dict[bytes, bytes] = {}
        self._others = {s.placeholder.encode(): s.name for s in secrets if s not in given}
        self._withhold = withhold

    def filler(self, encoding: Encoding = str) -> Replacer:
        pairs = {s.placeholder.encode(): _bytes(encoding(s.value)) for s in self.given}
        return Replacer({other: other for other in self._others} | pairs, self._found)

    def target(self, target: bytes) -> bytes:
        path, mark, query = target.partition(b"?")
        return self.filler(in_path).whole(path) + mark + self.filler(in_query).whole(query)

    def header(self, value: bytes) -> bytes:
        if basic := re.fullmatch(rb"(basic +)([\w+/]+=*)", value, re.I):
            try:
                written = base64.b64decode(basic[2], validate=True)
            except binascii.Error:
                written = b""
            if (filled := self.filler().whole(written)) != written:
                token = base64.b64encode(filled)
                self.credentials[token.rstrip(b"=")] = basic[2].rstrip(b"=")
                self.credentials[token] = basic[2]
                return basic[1] + token
        return self.filler().whole(value)

    def _found(self, placeholder: bytes) -> None:
        if placeholder in self._others:
            self._withhold(self._others[placeholder])


def masks(secrets: Sequence[Secret]) -> dict[bytes, bytes]:
    """From each spelling in which a server may repeat a secret, to its placeholder."""
    pairs = {}
    for secret in secrets:
        value = secret.value
        if len(value) >= MIN_MASKED:
            sent = {value, in_path(value), in_query(value), in_json(value), html.escape(value)}
            sent |= {quote_plus(_bytes(value)), quote(_bytes(value))}
            quoted = {json.dumps(s, ensure_ascii=a)[1:-1] for s in sent for a in (True, False)}
            for spelling in sent | quoted | {s.replace("/", r"\/") for s in quoted}:
                pairs[_bytes(spelling)] = secret.placeholder.encode()
    return pairs


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
