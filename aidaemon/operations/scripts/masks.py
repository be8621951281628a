"""What a job gets in place of a secret."""

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

# In a URL: the password, a long path as webhooks have, and the query's longer values.
_URL = re.compile(
    r"(?P<start>https?://)(?:(?P<user>[^/?#@:]*:)?(?P<password>[^/?#]+)@)?"
    r"(?P<host>[^/?#]+/?)(?P<path>[^?#]*)(?P<query>.*)"
)
_QUERY_VALUE = re.compile(r"(?<==)[^&#]{8,}")
_LONG_PATH_CHARS = 16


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

    text = ""
    if url := _URL.fullmatch(secret):
        login = url["password"] and f"{url['user'] or ''}{hide(unquote(url['password']))}@"
        path = hide(unquote(url["path"])) if len(url["path"]) >= _LONG_PATH_CHARS else url["path"]
        query = _QUERY_VALUE.sub(lambda value: hide(unquote(value[0])), url["query"])
        text = f"{url['start']}{login or ''}{url['host']}{path}{query}"
    return Mask(text if values else hide(secret), values)
