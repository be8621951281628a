"""Patterns for paths, with `*`, `**`, `?`, `[ab]` and `{a,b}`."""

import re
from functools import lru_cache

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line

# Matching time grows as a power of their number.
_MAX_STARS = 8
_MAX_CHOICES = 100


def checked(pattern: str) -> str:
    """The pattern in its plain form. One that could never match is refused."""
    plain = re.sub(r"\\(?![][{}*?])|\\(?=\*)", "/", pattern).removeprefix("./").strip("/")
    bare = re.sub(r"\\.", "", plain)
    fault = ""
    if bare.count("[") != bare.count("]") or bare.count("{") != bare.count("}"):
        fault = "a bracket or brace is not closed. Close it"
    elif ".." in plain.split("/") or not plain:
        fault = "it leads out of its folder. Name a path inside"
    elif plain.startswith("!"):
        fault = "a pattern can't exclude. List the paths to include"
    elif len(re.findall(r"\*+", plain)) > _MAX_STARS or len(plain) > 300:
        fault = "it is too long, or has too many stars. Split it in two"
    else:
        try:
            _compiled(plain)
        except Exception:  # noqa: BLE001 (wcmatch's errors share no base)
            fault = "it can't be read, or has too many choices. Simplify it"
    if fault:
        raise InvalidInput(f'The glob "{one_line(pattern, 80)}" is wrong: {fault}.')
    return plain


def matches(pattern: str, path: str) -> bool:
    """A pattern with no slash matches at any depth, and a folder's matches all that is in it."""
    return _compiled(pattern).match(path) is not None


@lru_cache(maxsize=4096)
def _compiled(pattern: str) -> re.Pattern[str]:
    from wcmatch import glob

    anywhere = pattern if "/" in pattern else f"**/{pattern}"
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB
    parts, _ = glob.translate([anywhere, f"{anywhere}/**"], flags=flags, limit=_MAX_CHOICES)
    return re.compile("|".join(parts))
