"""How a task was done: the tools that it took, in the order of their first use."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations

from aidaemon.learning.outcomes import work
from aidaemon.store.runs import Run

Way = tuple[str, ...]


def way_of(run: Run) -> Way:
    return tuple(dict.fromkeys(step.tool for step in work(run)))


def usual_way(ways: Iterable[Way]) -> Way:
    """The commonest. Among equals, the one that most of the others are near."""
    counts = Counter(ways)
    most = max(counts.values())
    commonest = [way for way, count in counts.items() if count == most]
    return max(commonest, key=lambda usual: sum(is_near(way, usual) for way in counts.elements()))


def is_near(way: Way, usual: Way) -> bool:
    """One tool more or fewer, or two in the other order. A long way may differ by more."""
    shared = [tool for tool in way if tool in usual]
    swapped = sum(usual.index(a) > usual.index(b) for a, b in combinations(shared, 2))
    return len(set(way) ^ set(usual)) + swapped <= max(1, len(usual) // 2)
