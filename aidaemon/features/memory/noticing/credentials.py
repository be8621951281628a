"""Tells whether a text may give away a password or a key. It errs towards yes."""

import re

from aidaemon.core.secrets import REDACTED, Redactor, is_secret

_NAMED = re.compile(
    r"""
      \b (?: pass\ ?(?:word|phrase|code|wd|wort)s? | pwd | pin | cvv | otp | tokens? | credentials?
           | (?:api|access|secret|private|ssh|licen[cs]e|recovery|wi-?fi)\ ?keys?
           | (?:access|alarm|backup|door|gate|lock|recovery|safe|security)\ (?:codes?|combination)
           | (?:seed|recovery)\ (?:phrase|words) | client\ secret
           | mot\ de\ passe | contraseña | kennwort | senha | парол\w* | пин ) \b
    | 密码 | 密碼 | パスワード | 비밀번호
    | (?<![\d+]) \d{4} (?:[ -]?\d{4}){2} [ -]?\d{3,4} (?!\d)    # a payment card
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Shorter ones are as likely to be a booking or a model number.
_LONG_TOKEN = re.compile(r"(?=[\w-]{0,100}\d)[\w-]{16,}", re.ASCII)


def holds_one(text: str, redactor: Redactor) -> bool:
    return (
        REDACTED in redactor.anything(text)
        or _NAMED.search(text.replace("_", " ")) is not None
        or any(is_secret("", token) for token in _LONG_TOKEN.findall(text))
    )
