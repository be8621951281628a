"""Watches the skills that went live by themselves, until they are kept or taken away."""

from dataclasses import dataclass, replace

from aidaemon.config.schema import PromotionSettings
from aidaemon.core.channels import Outgoing
from aidaemon.core.errors import Conflict
from aidaemon.core.text import one_line
from aidaemon.engine.delivery import Delivery
from aidaemon.features.learning.outcomes import verdict, work
from aidaemon.features.learning.placing import actor_for, announce, id_of, teach
from aidaemon.features.learning.store import lessons, runs
from aidaemon.features.learning.store.lessons import Lesson
from aidaemon.features.learning.store.runs import Run, Use
from aidaemon.features.learning.wording import is_correction
from aidaemon.routing.examples import MAX_EXAMPLE_CHARS, Examples
from aidaemon.skills.library import Library
from aidaemon.store.database import Database

# Among the last few uses, or among all. At the rate that promotion asks for, one good skill in ten
# would fall short by chance.
FAILURES_TO_DISABLE, SHARE_TO_DISABLE, LAST_FEW = 3, 0.4, 5
SUCCESSES_TO_KEEP = 10

_LATEST_USES = 30


@dataclass(frozen=True)
class Record:
    lesson: int
    skill: str
    scope: str
    since: float
    successes: int
    failures: int


@dataclass(frozen=True)
class Probation:
    db: Database
    library: Library
    examples: Examples
    settings: PromotionSettings
    delivery: Delivery

    async def record(self, lesson: Lesson) -> Record:
        worked, since = await self._worked(lesson), lesson.live_since or 0
        good, bad = worked.count(True), worked.count(False)
        return Record(lesson.id, lesson.skill, lesson.scope, since, good, bad)

    async def review(self, lesson: Lesson, dry_run: bool) -> Lesson | None:
        """What it has become, if its probation is over."""
        skill = (await self.library.catalog()).find(lesson.skill)
        # It may be back with the next scan, or by a rollback.
        if skill is None:
            return None
        worked = await self._worked(lesson)
        successes = sum(worked)
        if uses := next(filter(_failing, (worked, worked[-LAST_FEW:])), None):
            reason = f"{skill.name} failed {uses.count(False)} of the last {len(uses)} times"
            lesson = replace(lesson, state="disabled", reason=f"{reason}, so it is disabled.")
        elif successes >= max(SUCCESSES_TO_KEEP, self.settings.min_success_rate * len(worked)):
            reason = f"{skill.name} worked {successes} of {len(worked)} times, so it is kept."
            lesson = replace(lesson, state="kept", reason=reason)
        else:
            return None
        if dry_run:
            return lesson
        if lesson.state == "kept":
            await self.db.write(lessons.move, lesson, "probation")
            return lesson
        await self.library.configure(skill, enabled=False)
        news = Outgoing(f"{lesson.reason} An owner can bring it back with `/keep {lesson.id}`.")
        maker = actor_for(lesson.scope)
        to = [None] if maker.is_owner else [None, maker.person]
        await self.db.write(announce, self.delivery, lesson, "probation", news, *to)
        return lesson

    async def keep(self, lesson: Lesson) -> str:
        skill = (await self.library.catalog()).get(lesson.skill)
        if lesson.state == "disabled":
            await self.library.configure(skill, enabled=True)
        # A rollback brings back the file, but not what routing had been taught.
        if lesson.state == "undone":
            await teach(self.examples, lesson)
        return await self._end(
            lesson, replace(lesson, state="kept", reason=f"{skill.name} is kept.")
        )

    async def undo(self, lesson: Lesson) -> str:
        if skill := (await self.library.catalog()).find(lesson.skill):
            await self.library.remove(skill)
        taught = await self.examples.of(lesson.scope)
        own = [example for example in taught if example.skill_id == id_of(lesson)]
        await self.examples.forget(lesson.scope, own)
        reason = f"{lesson.skill} is removed, and won't be proposed again."
        return await self._end(lesson, replace(lesson, state="undone", reason=reason))

    async def _worked(self, lesson: Lesson) -> list[bool]:
        """For each use that says something of the skill, oldest first."""
        own_id, since = id_of(lesson), lesson.live_since or 0
        taught = await self.examples.of(lesson.scope)
        wrong = {e.text for e in taught if e.skill_id == own_id and e.cause == "wrong"}
        worked = []
        for run in await self.db.read(runs.under_skill, own_id, since, _LATEST_USES):
            # A provider's failure is not the skill's.
            if run.ending in ("failed", "refused"):
                continue
            if verdict(run) == "failure" or one_line(run.request, MAX_EXAMPLE_CHARS) in wrong:
                worked.append(False)
            # The turn that mends a failure is no success to set against it, and nor is "thanks".
            elif verdict(run) == "success" and not _is_afterword(run, own_id):
                worked.append(True)
        return worked

    async def _end(self, before: Lesson, after: Lesson) -> str:
        if not await self.db.write(lessons.move, after, before.state):
            raise Conflict(f"{before.skill} has just been decided on. Try again.")
        return after.reason


def _failing(worked: list[bool]) -> bool:
    return worked.count(False) >= max(FAILURES_TO_DISABLE, SHARE_TO_DISABLE * len(worked))


def _is_afterword(run: Run, own_id: str) -> bool:
    return is_correction(run.request) or (Use(own_id, "follow-up") in run.skills and not work(run))
