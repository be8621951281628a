"""Fills in `$ARGUMENTS` and its kin, which skills written for Claude Code use."""

import re
import shlex

from aidaemon.core.text import CODE
from aidaemon.skills.skill import Skill, slugify

# Stands where no arguments can. It is the same in every turn, so provider caches hit.
REQUEST = "[the user's request]"

_MAX_CHARS = 500
_CALL = re.compile(r"\s*[$/!]([\w+#.-]+)[:,]?(?:\s+|\Z)")
# These look behind only after the dollar sign: a search can then skip from one to the next.
_FORMS = r"\$(?<![\\$]\$)(?:ARGUMENTS(?:\[(?P<index>\d{1,3})\]|\b)|(?P<name>[A-Za-z_]\w*))"
# Not a sum of money, such as $1,500, $2M, $3/day or $1-5.
_SHORT = r"\$(?<![\\$\w~]\$)(?P<short>\d)(?![\w/+]|[.,–-]\$?\d)"
_TOKEN = re.compile(f"{_FORMS}|{_SHORT}")


def given_to(skill: Skill, message: str, chosen: bool) -> str | None:
    """What follows the skill's name at the message's start, or all if it was `chosen` for it.

    Only one short line counts. More is likely pasted from elsewhere, and must stay out of the
    system prompt.
    """
    call = _CALL.match(message)
    if call and slugify(call[1]) in (skill.header.slug, slugify(skill.alias)):
        message = message[call.end() :]
    elif not chosen:
        return None
    rest = message.strip()
    return rest if len(rest) <= _MAX_CHARS and len(rest.splitlines()) <= 1 else None


def filled(skill: Skill, body: str, given: str | None) -> str:
    """In one pass, so that nothing in `given` is taken for a token."""
    names, words = skill.header.argument_names, _words(given or "")
    positional = bool(words) and _positions(skill, body)

    def word(index: int) -> str:
        if given is None:
            return f"[argument {index + 1} of the user's request]"
        return words[index] if index < len(words) else ""

    def value(token: re.Match[str]) -> str:
        if name := token["name"]:
            return word(names.index(name)) if name in names else token[0]
        if short := token["short"]:
            meant = positional and token.start() in positional and int(short) < len(words)
            return words[int(short)] if meant else token[0]
        if token["index"]:
            return word(int(token["index"]))
        return REQUEST if given is None else given

    return _TOKEN.sub(value, body)


def _positions(skill: Skill, body: str) -> set[int]:
    """Where a `$1` is an argument: outside code, in a skill that shows that it takes some."""
    prose = CODE.sub(lambda code: " " * len(code[0]), body)
    found = {token.start(): token["short"] for token in re.finditer(_SHORT, prose)}
    numbers = [*dict.fromkeys(found.values())]
    # With no $0 first, they are prices, or count from 1 as Claude Code once did.
    start = ["0"] if skill.header.takes_arguments else ["0", "1"]
    return set(found) if numbers[: len(start)] == start else set()


def _words(given: str) -> list[str]:
    try:
        return shlex.split(given)
    except ValueError:
        # An apostrophe is no opening quote.
        return given.split()
