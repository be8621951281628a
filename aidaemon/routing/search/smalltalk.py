"""Tells small talk from requests, by comparing a message with lines of small talk."""

from collections.abc import Collection
from functools import cache
from importlib.resources import files

from aidaemon.routing.search.terms import count_terms

# Small talk may be this much further than the nearest skill, if the message has no topic...
_HEAD_START = 1.5
# ...and each word that names one adds this share to its distance.
_PER_TOPIC = 0.5


@cache
def lines() -> tuple[str, ...]:
    rows = files(__package__).joinpath("smalltalk.txt").read_text("utf-8").splitlines()
    return tuple(line for row in rows if row[:1] not in "#" for line in row.split(" | "))


def topics(terms: Collection[str]) -> set[str]:
    """The terms that small talk doesn't use."""
    return set(terms) - _vocabulary()


def by_words(terms: Collection[str]) -> bool:
    """One strange word among familiar ones is allowed, as in "my name is David"."""
    return len(topics(terms)) <= (len(terms) > 1)


def by_meaning(terms: Collection[str], nearest_line: float, nearest_skill: float) -> bool:
    """A ratio of distances, because encoders differ widely in how they spread their cosines."""
    handicap = 1 + _PER_TOPIC * len(topics(terms))
    return (1 - nearest_line) * handicap < (1 - nearest_skill) * _HEAD_START


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset(count_terms("\n".join(lines())))
