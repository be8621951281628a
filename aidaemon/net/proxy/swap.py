"""Placeholders become secrets on the way out, and secrets become placeholders on the way back."""

import base64
import binascii
import html
import json
import re
from collections.abc import Callable, Sequence
from urllib.parse import quote

from aidaemon.net.proxy.permit import Secret
from aidaemon.net.proxy.replacer import Replacer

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
    return {_bytes(s.value): s.placeholder.encode() for s in secrets if len(s.value) >= MIN_MASKED}


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
