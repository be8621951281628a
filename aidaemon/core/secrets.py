"""Keeps secrets out of logs, prompts and replies."""

import re
from collections.abc import Iterable

REDACTED = "[redacted]"

# Shorter values are placeholders such as "none", and would blank out ordinary words.
_MIN_SECRET_CHARS = 8
_LOOKS_SECRET = re.compile(
    r"""
      (?<=://) [^/\s:@]{1,200} : [^/\s@]{1,500} (?=@)   # user:password in a URL
    | (?<=Bearer\ ) [\w.~+/=-]{16,}
    | (?:(?<=token=)|(?<=key=)|(?<=secret=)|(?<=password=)) [^\s&"']+
    | (?<!\d) \d{5,12} : [\w-]{30,}                     # Telegram
    | \b (?:sk|xox[a-z]|xapp) - [\w-]{16,}
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self.add(*secrets)

    def add(self, *secrets: str) -> None:
        usable = {secret for secret in secrets if len(secret) >= _MIN_SECRET_CHARS}
        self._secrets = sorted(usable.union(self._secrets), key=len, reverse=True)

    def known(self, text: str) -> str:
        """For conversation text, where a key in somebody's sample code must stay as it is."""
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text

    def anything(self, text: str) -> str:
        """For logs and errors: also whatever merely looks like a secret."""
        return _LOOKS_SECRET.sub(REDACTED, self.known(text))
