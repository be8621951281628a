"""How a turn did its task, and whether it went well."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from typing import Literal

from aidaemon.features.learning.store.runs import Run, Step
from aidaemon.features.learning.wording import ends_in_a_question, is_correction

Verdict = Literal["success", "failure", "open"]
# The tools that it took, in the order of their first use.
Way = tuple[str, ...]

# The daemon's own housekeeping is no step of anybody's task.
_HOUSEKEEPING = ("activate_skill", "manage_skills", "remember_fact", "forget_fact")
_WAYS_CONSIDERED = 10


def work(run: Run) -> list[Step]:
    return [step for step in run.steps if step.tool not in _HOUSEKEEPING]


def verdict(run: Run) -> Verdict:
    outcomes = [step.outcome for step in run.steps]
    if run.ending != "answered" or run.rating == -1 or "denied" in outcomes:
        return "failure"
    if run.rating == 1 and outcomes[-1:] in ([], ["ok"]):
        return "success"
    if set(outcomes) - {"ok"} or correction(run):
        return "failure"
    # Going on to another task leaves the question as open as silence does.
    answered = run.next_request is not None and (run.next_steps or 0) < 2
    return "open" if ends_in_a_question(run.reply_end) and not answered else "success"


def correction(run: Run) -> str | None:
    """What the person said to put it right. After a thumbs down they are asked for just that."""
    said = run.next_request
    return said if said and run.rating != 1 and (run.rating == -1 or is_correction(said)) else None


def way_of(run: Run) -> Way:
    return tuple(dict.fromkeys(step.tool for step in work(run)))


def usual_way(ways: Iterable[Way]) -> Way:
    """The one that most are near. Among equals, the commonest."""
    counts = Counter(ways)
    commonest = (way for way, _ in counts.most_common(_WAYS_CONSIDERED))
    return max(commonest, key=lambda usual: sum(counts[w] for w in counts if is_near(w, usual)))


def is_near(way: Way, usual: Way) -> bool:
    """One tool more or fewer, or two in the other order. A long way may differ by more."""
    shared = [tool for tool in way if tool in usual]
    swapped = sum(usual.index(a) > usual.index(b) for a, b in combinations(shared, 2))
    return len(set(way) ^ set(usual)) + swapped <= max(1, len(usual) // 2)
