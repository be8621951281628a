"""A finished turn: how it did its task, and whether it went well."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

from aidaemon.features.learning.wording import ends_in_a_question, is_correction

Verdict = Literal["success", "failure", "open"]
# The tools that it took, in the order of their first use.
Way = tuple[str, ...]

# The daemon's own housekeeping is no step of anybody's task.
_HOUSEKEEPING = ("activate_skill", "manage_skills", "remember_fact", "forget_fact")
_WAYS_CONSIDERED = 10


class Step(NamedTuple):
    tool: str
    arguments: str
    outcome: str


class Use(NamedTuple):
    skill_id: str
    cause: str


@dataclass(frozen=True, slots=True)
class Run:
    seq: int
    scope: str
    at: float
    request: str
    reply_end: str
    rating: int | None
    ending: str | None
    # The same person's next message in that conversation, if it came within a day.
    next_request: str | None
    next_steps: int | None
    steps: tuple[Step, ...]
    skills: tuple[Use, ...]

    @property
    def work(self) -> list[Step]:
        return [step for step in self.steps if step.tool not in _HOUSEKEEPING]

    @property
    def verdict(self) -> Verdict:
        outcomes = [step.outcome for step in self.steps]
        if self.ending != "answered" or self.rating == -1 or "denied" in outcomes:
            return "failure"
        if self.rating == 1 and outcomes[-1:] in ([], ["ok"]):
            return "success"
        if set(outcomes) - {"ok"} or self.correction:
            return "failure"
        # Going on to another task leaves the question as open as silence does.
        answered = self.next_request is not None and (self.next_steps or 0) < 2
        return "open" if ends_in_a_question(self.reply_end) and not answered else "success"

    @property
    def correction(self) -> str | None:
        """What the person said to put it right. After a thumbs down they are asked for that."""
        said = self.next_request
        if not said or self.rating == 1:
            return None
        return said if self.rating == -1 or is_correction(said) else None

    @property
    def way(self) -> Way:
        return tuple(dict.fromkeys(step.tool for step in self.work))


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
