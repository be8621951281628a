"""Where a procedure stands: what it still lacks, or what became of it."""

from collections.abc import Sequence

from aidaemon.config.schema import PromotionSettings
from aidaemon.features.learning.mining import Procedure
from aidaemon.features.learning.store.lessons import Lesson

MAX_ATTEMPTS = 3
MAX_OUTAGES = 10


def given_up(lesson: Lesson) -> bool:
    return lesson.attempts >= MAX_ATTEMPTS or lesson.outages >= MAX_OUTAGES


def lesson_of(procedure: Procedure, lessons: Sequence[Lesson]) -> Lesson | None:
    """If it has several, the one that got furthest."""
    own = [lesson for lesson in lessons if lesson.id in procedure.lessons]
    return min(own, key=lambda lesson: lesson.state in ("undrafted", "dropped"), default=None)


def lacks(procedure: Procedure, lesson: Lesson | None, settings: PromotionSettings) -> list[str]:
    """What keeps it from being drafted."""
    found, needed = [], settings.min_successes
    if lesson and given_up(lesson):
        found.append("a usable draft")
        # It is tried again each time that the evidence has doubled.
        needed = max(needed, 2 * lesson.successes)
    if (missing := needed - len(procedure.typical)) <= 0:
        found.clear()
    else:
        how = "" if procedure.typical == procedure.successes else " with its usual tools"
        found.append(f"{missing} more {'success' if missing == 1 else 'successes'}{how}")
    if procedure.rate < settings.min_success_rate:
        wanted = settings.min_success_rate
        found.append(f"a success rate of {wanted:.0%} (it has {procedure.rate:.0%})")
    return found
