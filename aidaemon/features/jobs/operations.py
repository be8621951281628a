"""What a person can do with background jobs."""

from dataclasses import dataclass, replace

from aidaemon.core.clock import Clock
from aidaemon.core.errors import InvalidInput, NotFound
from aidaemon.core.people import PRIVATE, Actor
from aidaemon.features.jobs import store
from aidaemon.features.jobs.job import BackgroundJob
from aidaemon.features.jobs.keeper import Keeper
from aidaemon.store.database import Database


@dataclass(frozen=True)
class BackgroundJobs:
    """Given a conversation, each keeps to its jobs, and to the project that the actor is in."""

    db: Database
    clock: Clock
    keeper: Keeper

    async def list(self, actor: Actor, conversation_id: int | None = None) -> list[BackgroundJob]:
        jobs = await self.keeper.everyones()
        return [shown for job in jobs if (shown := _seen_by(actor, job, conversation_id))]

    async def output(
        self, actor: Actor, job_id: int, conversation_id: int | None = None
    ) -> BackgroundJob:
        job = await self.keeper.get(job_id)
        if not (shown := job and _seen_by(actor, job, conversation_id)):
            raise NotFound(f"There is no job {job_id} of yours here. List them to see their ids.")
        return shown

    async def stop(
        self, actor: Actor, job_id: int, conversation_id: int | None = None
    ) -> BackgroundJob:
        await self.output(actor, job_id, conversation_id)
        await self.keeper.stop(job_id, actor)
        return await self.output(actor, job_id, conversation_id)

    async def any_in(self, conversation_id: int) -> bool:
        return conversation_id in await self.db.read_kept(["jobs"], store.conversations)


def id_in(text: str) -> int:
    digits = text.strip().lower().removeprefix("job").strip(" #")
    if not digits.isdecimal() or len(digits) > 15:
        raise InvalidInput("Give the job's id, which is a number. List them to see their ids.")
    return int(digits)


def _seen_by(actor: Actor, job: BackgroundJob, conversation_id: int | None) -> BackgroundJob | None:
    """An owner in private can stop what they may not read, since it runs on their machine."""
    here = conversation_id is not None
    if here and job.conversation_id != conversation_id:
        return None
    if not (actor.is_owner or job.person == actor.person):
        return None
    readable = actor.may_read(job.scope)
    if readable and not (here and job.project not in ("", actor.project)):
        return job
    if readable or actor.is_owner_in_private:
        return replace(job, command=PRIVATE, log=PRIVATE, cause="", printed=0, mark="", prompted="")
    return None
