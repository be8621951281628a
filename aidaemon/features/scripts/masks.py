"""What a job gets in place of a secret."""

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from aidaemon.core.secrets import is_secret

# In a URL: the login, a path such as webhooks have, and the query's longer values.
_URL = re.compile(
    r"(?P<start>https?://)(?:(?P<user>[^/?#@:]*:)?(?P<password>[^/?#]+)@)?"
    r"(?P<host>[^/?#]+/?)(?P<path>[^?#]*)(?P<query>.*)"
)
_QUERY_VALUE = re.compile(r"(?<==)[^&#]{8,}|(?i:(?<=key=)|(?<=token=)|(?<=secret=))[^&#]+")
_LONG_CHARS = 16


@dataclass(frozen=True)
class Mask:
    text: str
    # The real value of each placeholder in the text.
    values: dict[str, str] = field(repr=False)


def masked(skill_key: str, name: str, secret: str) -> Mask:
    """The same in every job, since a skill may save it in its HOME. A URL stays a URL."""
    values: dict[str, str] = {}

    def hide(value: str) -> str:
        digest = hashlib.sha256(ascii((skill_key, name, len(values))).encode()).hexdigest()
        values[placeholder := f"aidaemon_placeholder_{digest[:24]}"] = value
        return placeholder

    def part(text: str) -> str:
        return hide(unquote(text)) if len(text) >= _LONG_CHARS or is_secret("", text) else text

    if not (url := _URL.fullmatch(secret)):
        # Programs split "user:token" at its colon.
        first, colon, rest = secret.partition(":")
        return Mask(f"{part(first)}:{hide(rest)}" if colon and rest else hide(secret), values)
    user = url["user"] and f"{part(url['user'][:-1])}:"
    login = url["password"] and f"{user or ''}{hide(unquote(url['password']))}@"
    path = url["path"] and part(url["path"])
    query = _QUERY_VALUE.sub(lambda value: hide(unquote(value[0])), url["query"])
    return Mask(f"{url['start']}{login or ''}{url['host']}{path}{query}", values)
