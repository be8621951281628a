"""Which of the known facts a message means."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from aidaemon.core.erasure import FORGOTTEN
from aidaemon.core.words import words
from aidaemon.llm.embedded.cues import has, pattern, stems

_LINE = re.compile(r"^(?:### (.+)|- (.+?): (.*))", re.MULTILINE)
# Such as "sister's birthday" in "forget my sister's birthday, please".
_OWNED = (
    r"\b(?:(?:my|our) (?:new |old |current )?|(?=\w+'s ))((?:[\w-]+(?:'s)? ){0,3}?[\w-]+)"
    r"(?=\s*(?:$|[.,:;!?=])| (?:is|are|was|has|to|from|changed|wrong|please|now|and|in|on|at)\b)"
)
# "Dog" and "dog's name" are one fact, and so are "phone" and "phone number".
_IMPLIED = stems("name named called number")
# Keys that the model uses for one and the same fact.
_SAME = {
    stem: min(stems(group))
    for group in ("city town location", "employer company workplace", "job occupation profession")
    for stem in stems(group)
}
# Words by which people speak of a fact without its key.
_ALIKE = [
    stems(group)
    for group in (
        "city town hometown home location live living moved",
        "employer company workplace work working",
        "job occupation profession work",
        "name call called",
        "age old",
        "birthday born birth",
        "diet allergy food eat",
        "car drive",
        "phone mobile",
        "favourite favorite like prefer",
    )
]
_ASKING = stems("again remember remind recall know tell told say said anything")
_ABOUT_ONESELF = r"^(?!.*<how>).*\b(my|our|i|we|about me)\b"


class Fact(NamedTuple):
    category: str
    key: str
    value: str

    @property
    def clause(self) -> str:
        is_sentence = stems(self.key) <= stems(self.value) and len(words(self.value)) > 2
        return f'"{self.value}"' if is_sentence else f"your {self.key} is {self.value}"


def listed_in(text: str) -> list[Fact]:
    found, category = [], ""
    for heading, key, value in _LINE.findall(text):
        category = heading or category
        found += [Fact(category, key, value)] if key else []
    return found


def bearing_on(
    text: str, known: Sequence[Fact], recalled: Sequence[str], strict: bool
) -> list[str]:
    """The facts that share the most words with it, or else what was once said. As clauses."""
    stated = [one for one in recalled if not has("<question>|<compose>|<file>|<remind>", one)]
    wanted = _subject(" ".join(word for word in words(text) if not stems(word) & _ASKING))
    # A message about other things must be mostly about the fact, and not just touch on it.
    least = len(wanted) // 2 + 1
    if has(_ABOUT_ONESELF, text):
        least = (len(wanted) + 1) // 2 if strict else 1
    return (
        _nearest(wanted, least, {fact.clause: f"{fact.key} {fact.value}" for fact in known})
        or _nearest(wanted, least, {f'"{one}"': one for one in stated if FORGOTTEN not in one})[-1:]
    )


def _nearest(wanted: set[str], least: int, sources: dict[str, str]) -> list[str]:
    shared = {
        clause: (len(wanted & spoken_of(source)), len(wanted & stems(source)))
        for clause, source in sources.items()
    }
    most = max([*shared.values(), (max(least, 1), 0)])
    return [clause for clause in shared if shared[clause] == most]


def spoken_of(text: str) -> set[str]:
    """Its stems, and those that mean much the same."""
    own = stems(text)
    return own.union(*(group for group in _ALIKE if group & own))


def whole_key(key: str, text: str) -> str:
    """The model shortens "my sister's birthday" to "birthday", which is another fact."""
    owned = pattern(_OWNED).findall(text)
    return next((one for one in owned if stems(key) and stems(key) < stems(one)), key)


def named(key: str, text: str, known: Sequence[Fact]) -> Fact | None:
    """The fact with this key, if the message names it too."""
    for fact in known:
        if _subject(fact.key) == _subject(key) and _is_named(fact, text):
            return fact
    return None


def is_taken(key: str, known: Sequence[Fact]) -> bool:
    return any(words(fact.key) == words(key) for fact in known)


def _subject(key: str) -> set[str]:
    return {_SAME.get(stem, stem) for stem in stems(key) - _IMPLIED or stems(key) or {key}}


def _is_named(fact: Fact, text: str) -> bool:
    if (
        _subject(fact.key) <= _subject(text) | stems(text)
        or f" {_plain(fact.value)} " in f" {_plain(text)} "
    ):
        return True
    # "My sister lives in Rome" says nothing of the user's own city.
    return _subject(fact.key) <= spoken_of(text) and not pattern(r"\b(my|our) ").search(text)


def _plain(text: str) -> str:
    return " ".join(words(text))
