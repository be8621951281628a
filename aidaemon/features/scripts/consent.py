"""Finds out what an owner has yet to agree to, and keeps an "always" up to date."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from aidaemon.core.packages import Package
from aidaemon.core.tools import Question
from aidaemon.features.scripts import store
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.questions import Limits, command_grant, question
from aidaemon.features.scripts.surroundings import Writers, state_of
from aidaemon.sandbox.job import Job
from aidaemon.sandbox.runner import Sandbox
from aidaemon.store import grants
from aidaemon.store.database import Database


@dataclass(frozen=True)
class Consent:
    db: Database
    sandbox: Sandbox
    _writers: Writers = field(default_factory=Writers)

    async def question(self, call: Call) -> Question | None:
        files, packages = await _files(call), await self._new_packages(call)
        if files and not call.context.home:
            # An earlier call of this turn may have renewed its grant.
            granted = await self.db.read(grants.keys)
            call = replace(call, context=replace(call.context, granted=granted))
        if call.access == "host" and call.script is None:
            return question(call, packages, Limits(files=files))
        writes = call.command and not call.is_from_elsewhere
        repository = await call.context.project_folder() if writes else None
        weakness = await self.sandbox.weakness(repository) if repository else ""
        limits = Limits(weakness, files, await self.sandbox.backend() == "landlock")
        return question(call, packages, limits)

    @asynccontextmanager
    async def renewing_grant(self, call: Call, job: Job) -> AsyncIterator[None]:
        """What a command writes itself doesn't end its "always", as long as it is sandboxed."""
        with self._writers.among([job.workspace, call.home, *job.writable]) as alone:
            # In a project, the file tools of other conversations may write at the same time.
            renews = call.access != "host" and not (job.repository or call.exposed)
            before = await _files(call) if renews else ""
            yield
            after = before and await _files(call)
            if after and after != before and alone():
                old, new = (command_grant(call, files).key for files in (before, after))
                await self.db.write(grants.rekey, old, new)

    async def _new_packages(self, call: Call) -> list[Package]:
        if not call.packages:
            return []
        own = call.place.declared.packages
        known = (*own, *await self.db.read(store.added, call.place.key, own))
        return [package for package in call.packages if not package.is_among(known)]


async def _files(call: Call) -> str:
    if call.script or not call.asks_any_host:
        return ""
    folders = [call.context.workspace.root]
    if not call.leaves_sandbox:
        folders += [call.home, *call.place.writable]
    if repository := await call.context.project_folder():
        folders.append(repository.root)
    return await asyncio.to_thread(state_of, folders, call.command)
