"""Keeps secrets out of logs, prompts and replies."""

import hmac
import re
from collections.abc import Iterable, Iterator, Mapping

REDACTED = "[redacted]"

# A shorter secret may also be an ordinary word or number, or part of one.
LONG_CHARS = 8
_FEWEST_CHARS = 3
_VOWEL = re.compile(r"[aeiouy]|[^\0-\x7f]", re.IGNORECASE)
# What shows that the word after it is a secret.
_GIVEN_AS = (
    r"(?i:bearer |(?:key|token|secret|pass|password|pin|pwd)(?: provided)?[\"']? ?[=:] ?[\"']?)"
)
# Both are verbose patterns. The first goes with any case.
SHAPED = r"""
      (?<=://) [^/\s:@]{1,200} : [^/\s@]{1,500} (?=@)   # user:password in a URL
    | (?<=Bearer\ ) [\w.~+/=-]{16,}
    | (?<!\d) \d{5,12} : [\w-]{30,}                     # Telegram
    | \b (?:sk|xox[a-z]|xapp) - [\w-]{16,}
"""
ISSUED = r"""
      -----BEGIN\ [A-Z ]*PRIVATE\ KEY (?s:.*?)(?:END\ [A-Z ]*PRIVATE\ KEY|\Z)
    | \b(?:gh[pousr]_|github_pat_|glpat-|hf_|[sr]k_live_|AKIA|AIza|eyJ) [\w.-]{16,}
"""
_LOOKS_SECRET = re.compile(
    rf"""(?:(?<=token=)|(?<=key=)|(?<=secret=)|(?<=password=)) [^\s&"']+ | {SHAPED}""",
    re.VERBOSE | re.IGNORECASE,
)


_CUT = re.compile(r"(\n\[… [\d,]+ characters cut …\]\n)")
_SECRET_NAME = re.compile("key|token|secret|pass|auth|credential|cookie|dsn|private", re.IGNORECASE)
_SHORT_SECRET_NAME = re.compile(r"(^|_)(pw|pwd|pin|pat|otp|salt|seed|mnemonic)$", re.IGNORECASE)
# The last word says what a value is: SSH_KEY_PATH is a path, and MAX_TOKENS a count.
_SETTING_NAME = re.compile(
    r"(^|_)(path|file|dir|url|uri|endpoint|host|domain|port|region|mode|type|method|name|user"
    r"|username|email|author|keywords|limit|ttl|timeout|enabled|m(ax|in)_\w+)$",
    re.IGNORECASE,
)
_PATH = re.compile(r"(~|\.\.?|/[^/]+)/")
# Capitals come singly or alone, unlike in a random string.
_WORD = re.compile(r"[A-Z]*|[^\W\dA-Z]*+(?:[A-Z][^\W\dA-Z]{2,}+)*\d{0,4}")


def is_same(given: str, expected: str) -> bool:
    """In a time that doesn't tell how much of it was right."""
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def secret_values(variables: Mapping[str, str]) -> Iterator[str]:
    """Leaves out the likes of MODE=production, whose value is also an ordinary word."""
    for name, value in variables.items():
        named = _SECRET_NAME.search(name) and (len(value) >= LONG_CHARS or is_secret(name, value))
        if named or _ends_as_secret(name, value) or _LOOKS_SECRET.search(value):
            yield from (value, value.removeprefix("Bearer "))


def is_secret(name: str, value: str) -> bool:
    """Whatever is not evidently a setting: a path, a plain URL, an address, a number or words."""
    if _LOOKS_SECRET.search(value) or not _is_plain(value):
        return True
    named = _SECRET_NAME.search(name) or _ends_as_secret(name, value)
    return bool(named and not _SETTING_NAME.search(name) and not _PATH.match(value))


def _ends_as_secret(name: str, value: str) -> bool:
    # A short seed is for random numbers, and a long one for a wallet.
    random_seed = name.lower().endswith("seed") and len(value) < LONG_CHARS
    return bool(_SHORT_SECRET_NAME.search(name)) and not random_seed


def _is_plain(value: str) -> bool:
    """Words and numbers, with at most a few short mixtures such as the "4o" of a model's name."""
    parts = re.split(r"[\s_./:,@~=?&+*'-]+", value)
    mixed = [part for part in parts if not _is_word(part)]
    return len(mixed) <= 2 and all(part.isalnum() and len(part) < 8 for part in mixed)


def _is_word(text: str) -> bool:
    if text.isdigit():
        return len(text) <= 15
    return len(text) <= 20 and bool(_WORD.fullmatch(text))


def _could_be_said(text: str) -> bool:
    if re.fullmatch(r"[\d.,:-]+", text):
        return True
    letters = re.sub(r"[ /_-]", "", text)
    return letters.isalpha() and _is_word(letters) and bool(_VOWEL.search(letters))


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        # Group 1 of each is what stands before the secret.
        self._short: dict[str, re.Pattern[str]] = {}
        self.add(*secrets)

    def add(self, *secrets: str, even_words: bool = False) -> None:
        """A short word or number, such as "none", is hidden only where it is given as a secret."""
        usable, short = set(self._secrets), dict(self._short)
        for secret in (secret for secret in secrets if len(secret) >= _FEWEST_CHARS):
            anywhere = len(secret) >= LONG_CHARS or even_words or not _could_be_said(secret)
            if anywhere:
                usable.add(secret)
            if len(secret) < LONG_CHARS:
                before = r"(?<![^\W_])" if secret in usable else _GIVEN_AS
                short[secret] = re.compile(rf"({before}){re.escape(secret)}(?![^\W_])")
        self._secrets, self._short = sorted(usable, key=len, reverse=True), short

    def known(self, text: str) -> str:
        """For conversation text, where a key in somebody's sample code must stay as it is."""
        for secret in self._secrets:
            if secret not in self._short:
                text = text.replace(secret, REDACTED)
        for secret, pattern in self._short.items():
            if secret in text:
                text = pattern.sub(rf"\1{REDACTED}", text)
        return text

    def split_off_start(self, text: str) -> tuple[str, str]:
        """For a stream: what is safe to show now, and an end that may yet become a secret."""
        text = self.known(text)
        for start in (
            range(max(len(text) - len(self._secrets[0]), 0), len(text)) if self._secrets else ()
        ):
            if any(secret.startswith(text[start:]) for secret in self._secrets):
                return text[:start], text[start:]
        return text, ""

    def known_in_clipped(self, text: str) -> str:
        """Also the pieces of one that a cut went through."""
        parts = _CUT.split(self.known(text))
        backwards = Redactor(secret[::-1] for secret in self._secrets)
        for mark in range(1, len(parts), 2):
            parts[mark - 1] = self.split_off_start(parts[mark - 1])[0]
            parts[mark + 1] = backwards.split_off_start(parts[mark + 1][::-1])[0][::-1]
        return "".join(parts)

    def anything(self, text: str) -> str:
        """For logs and errors: also whatever merely looks like a secret."""
        return _LOOKS_SECRET.sub(REDACTED, self.known(text))
