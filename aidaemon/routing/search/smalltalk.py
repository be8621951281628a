"""Tells small talk from requests, by comparing a message with lines of small talk."""

import math
from collections.abc import Collection
from functools import cache
from importlib.resources import files

from aidaemon.routing.search.terms import count_terms

# The more skills, the nearer one is by chance. So small talk may be further than the nearest, by
# this share for each step in the logarithm of their number.
_HEAD_START = 0.11
# Each word that names a topic adds this share to the distance from small talk.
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


def by_meaning(
    terms: Collection[str], nearest_line: float, nearest_skill: float, skills: int
) -> bool:
    """A ratio of distances, because encoders differ widely in how they spread their cosines."""
    head_start = 1 + _HEAD_START * math.log(skills)
    handicap = 1 + _PER_TOPIC * len(topics(terms))
    return (1 - nearest_line) * handicap < (1 - nearest_skill) * head_start


@cache
def _vocabulary() -> frozenset[str]:
    return frozenset(count_terms("\n".join(lines())))
