"""Finds what a skill must not hold, since it may be shared."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from aidaemon.core.secrets import ISSUED, REDACTED, Redactor
from aidaemon.core.words import words

_PLACEHOLDER = re.compile(r"\$?\{{1,3}[\w .-]{1,30}\}+|<[\w .-]{1,30}>|\$[A-Z_]{2,30}\b")
# As in sorted(rows, key=len), also where JSON has escaped a line's end.
_IN_CODE = re.compile(
    r"((?:\(|,\s|,\\n)(?:\s|\\n){0,80}+"
    r"\w{0,20}(?:key|token|secret|password)=[A-Za-z_.]{1,24}+(?![\d-]))"
)
_NAMED = r"""
    (?i: (?:password|passphrase|secret|token|api[ _-]?key) ["'`]?\ ?(?::|=|\ is)\ ?["'`]? )
    (?=\S{0,64}\d) \S{6,}
"""
# A key, or else the id of a commit or a document.
_RANDOM = r"(?<![\w-]) (?=[A-Za-z0-9]*\d) (?=[A-Za-z0-9]*[A-Za-z]) [A-Za-z0-9]{28,}"
_SECRET = re.compile(f"{ISSUED} | {_NAMED} | {_RANDOM}", re.VERBOSE)
_PERSONAL = {
    "an e-mail address": re.compile(r"[\w.+-]@(?!example\.(?:com|org|net)\b)[\w-]+\.[^\W\d]{2,}"),
    "a phone number": re.compile(
        r"\+\d(?:[ .()-]{0,2}\d){7,14}"
        r"|(?<![\w.-])(?:\(?\d{3}\)?[ .-]?\d{3}[ .-]?\d{4}|0\d(?:[ .-]?\d){8,9})(?![\w-])"
    ),
    "a home folder": re.compile(r"(?<![\w.])/(?:home|Users|root)/[\w.]|\b[A-Za-z]:\\+Users\\+\w"),
}
_UNSEEN = re.compile(r"[\u202a-\u202e\u2066-\u2069\U000e0000-\U000e01ef]")
# A value as it was typed, and its parts if it is the like of user:password@host.
_VALUES = (re.compile(r"""[^\s"'`]{6,}"""), re.compile(r"""[^\s"'`=:@&]{6,}"""))
_LEAST_FACT_CHARS = 3


def without_secrets(text: str, redactor: Redactor) -> str:
    """Of the likes of `key={your key}`, which only mark a place, nothing is taken."""
    pieces = _IN_CODE.split(redactor.known(text))
    for at, piece in enumerate(pieces):
        if at % 2 == 0 and _holds_a_secret(piece, redactor):
            pieces[at] = _SECRET.sub(REDACTED, redactor.anything(piece))
    return "".join(pieces)


def secrets_in(text: str, redactor: Redactor) -> Iterator[str]:
    """After "my password is", the word is a secret also where nothing says so."""
    if (hidden := without_secrets(text, redactor)) != text:
        for pattern in _VALUES:
            gone = Counter(pattern.findall(text)) - Counter(pattern.findall(hidden))
            yield from (value.rstrip(".,;)") for value in gone if re.search(r"\d", value))


def without_unseen(text: str) -> str:
    """Whoever reviews a draft must be able to read all of it."""
    return _UNSEEN.sub("", text)


def private_values(text: str, redactor: Redactor, facts: Iterable[tuple[str, str]]) -> list[str]:
    """Their kinds, and never the values. `facts` are keys and values."""
    found = ["a secret"] if REDACTED in without_secrets(text, redactor) else []
    found += [kind for kind, pattern in _PERSONAL.items() if pattern.search(text)]
    plain = f" {' '.join(words(text))} "
    for key, value in facts:
        said = " ".join(words(value))
        if len(said) >= _LEAST_FACT_CHARS and said not in ("yes", "true") and f" {said} " in plain:
            found.append(f'the value of the fact "{key}"')
    return found


def _holds_a_secret(text: str, redactor: Redactor) -> bool:
    bare = _PLACEHOLDER.sub(" ", text)
    return redactor.anything(bare) != bare or _SECRET.search(bare) is not None
