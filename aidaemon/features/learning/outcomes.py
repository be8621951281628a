"""Whether a turn went well."""

from typing import Literal

from aidaemon.features.learning.store.runs import Run, Step
from aidaemon.features.learning.wording import ends_in_a_question, is_correction

Verdict = Literal["success", "failure", "open"]

# The daemon's own housekeeping is no step of anybody's task.
_HOUSEKEEPING = ("activate_skill", "manage_skills", "remember_fact", "forget_fact")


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
