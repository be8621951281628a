"""Errors are worded for whoever runs the daemon. Others get them without the host's details."""

import re

from aidaemon.core.errors import HostError
from aidaemon.core.people import Actor

_PLACE = re.compile(
    r"""
      (?P<path> (?<![\w/.~:…-]) (?:~|/[\w.@+-]+) (?:/[\w.@+%=-]*[\w@+%=-])+ )
    | \b https?:// [^\s"'`<>]* [\w/]
    | (?<=\bhost\ ) [\w.-]+ : \d+
    | (?<![\w.]) \d{1,3} (?:\.\d{1,3}){3} (?::\d+)? (?!\.?\w)
    """,
    re.VERBOSE,
)


def told(actor: Actor, error: Exception | str, asked: str = "") -> str:
    """A path or an address that is in `asked` is the asker's own, and stays."""
    if actor.is_owner_in_private:
        return str(error)
    if isinstance(error, HostError):
        return error.in_public

    def hidden(place: re.Match[str]) -> str:
        if place[0] in asked:
            return place[0]
        return f"…/{place[0].rpartition('/')[2]}" if place["path"] else "[address]"

    return _PLACE.sub(hidden, str(error))
