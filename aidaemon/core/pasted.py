"""Takes pasted secrets out of a person's own text.

A log can afford to lose all that follows `key=`. Here each mistake is a loss, so code stays.
"""

import re

from aidaemon.core.secrets import ISSUED, REDACTED, SHAPED, Redactor, is_secret

_PLACEHOLDER = r"""
      \{{1,3} [^{}\n]{1,80} \} | \$[({] | <[\w .-]{1,40}> | \$ (?:[A-Z_][A-Z_\d]*|[a-z_]+) \b
    | \[redacted\] | \.\.\. | \*\*\*
"""
_NAME = r"[A-Za-z]{1,24}+ \d{0,3}+"
# A call or a look-up, a constant, or a variable that is named for what it holds.
_CODE = rf"""
      _? (?:{_NAME} [._]{{1,3}}){{0,8}} {_NAME} [(\[]
    | (?: (?i:none|null|undefined|true|false|lambda|await)
        | (?:{_NAME} [._]){{0,8}} (?i:(?:api)?key|token|secret|pass(?:word)?|pwd)
        | [a-z]{{1,12}} (?:Key|Token|Secret|Password)
      ) (?= \.?(?:\s|$) | [,;)&"'`] | \\n )
"""
_GIVEN = re.compile(
    rf"""
    (?i: password | passphrase | secret | token | (?:api|access|secret|private) [ _-]? key )
    (?: (?P<set>=) | ["'`]? \ ? (?:[:=]|\ is) \ ? (?P<quote>["'`])? )
    (?! [="'`] | {_PLACEHOLDER} ) (?(quote) | (?!{_CODE}))
    (?P<value> (?: (?! [&,;]\w{{1,40}}= ) (?(quote) (?!(?P=quote)) ) \S )+ )
    """,
    re.VERBOSE,
)
# Most keys are those of a sort, a table or a cache.
_ANY_KEY = re.compile(rf"(?i:key)= (?!{_CODE}) (?P<value>[\w+/=.~%-]{{8,}})", re.VERBOSE)
_TOKEN = re.compile(f"{ISSUED} | (?i:{SHAPED})", re.VERBOSE)
# Such as hf_raise_for_status, YOUR_ACCESS_TOKEN, or user:password in a URL.
_NO_TOKEN = re.compile(
    r"""
      (?:[a-z]{1,15}[_.-]){2,8} [a-z]{1,15} \.? | (?:[A-Z]{1,15}[_-]){2,8} [A-Z]{1,15} \.?
    | [^:]+ : (?: (?i:pass(?:word)?) | \$[A-Z_]+ | \$?\{+\w+\}+ | <[\w-]+> | \[redacted\] )
    """,
    re.VERBOSE,
)
_CLOSERS = "\"'`.,;)"
_LEAST_SET_CHARS, _LEAST_SAID_CHARS = 4, 6


def without_pasted_secrets(text: str, redactor: Redactor) -> str:
    """A bare random string stays, since it may be the id of a commit or a document."""
    text = _TOKEN.sub(_token, redactor.known(text))
    return _ANY_KEY.sub(_any_key, _GIVEN.sub(_given, text))


def _token(match: re.Match[str]) -> str:
    return match[0] if _NO_TOKEN.fullmatch(match[0]) else REDACTED


def _given(match: re.Match[str]) -> str:
    value = match["value"].rstrip(_CLOSERS)
    if match["set"]:
        return _hidden(match, value, len(value) >= _LEAST_SET_CHARS)
    # What follows "the password is" may well be the rest of a sentence.
    return _hidden(match, value, len(value) >= _LEAST_SAID_CHARS and _has_digit(value))


def _any_key(match: re.Match[str]) -> str:
    value = match["value"].rstrip(_CLOSERS)
    return _hidden(match, value, is_secret("", value) or (value.isalnum() and _has_digit(value)))


def _hidden(match: re.Match[str], value: str, secret: bool) -> str:
    start = match.start("value") - match.start()
    return match[0][:start] + REDACTED + match[0][start + len(value) :] if secret else match[0]


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
