"""Installing a skill's Python and Node packages."""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from aidaemon.core.errors import AidaemonError, InstallFailed
from aidaemon.core.packages import Package, merged
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import one_line
from aidaemon.engine.feed import Report
from aidaemon.features.scripts import store
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.launcher import Launcher
from aidaemon.features.scripts.packages.environments import APART, Environment, Environments
from aidaemon.sandbox.job import Job, Outcome
from aidaemon.skills.packages import declared
from aidaemon.skills.skill import Skill
from aidaemon.skills.vault import key_of
from aidaemon.store.database import Database

_STEP = re.compile(r"^\s*((?:Collecting|Downloading|Building wheel for|Installing) \S+|added \d+)")
# So that a package which can't be installed doesn't hold up each of the skill's jobs.
_RETRY_SECS = 300


@dataclass(frozen=True)
class Installer:
    db: Database
    environments: Environments
    launcher: Launcher
    # By key: which packages, when, and why.
    _failed: dict[str, tuple[Sequence[Package], float, str]] = field(default_factory=dict)

    async def installed(self, skill: Skill) -> tuple[Package, ...]:
        return (await asyncio.to_thread(self.environments.current, key_of(skill))).packages

    async def install(
        self, skill: Skill, extra: Sequence[Package], report: Report, no_sandbox: bool
    ) -> None:
        """What it declares, what was added before, and `extra`."""
        key, own = key_of(skill), (await asyncio.to_thread(declared, skill)).packages
        added = await self.db.read(store.added, key, own)
        await self._build(key, merged(merged(own, added), extra), report, no_sandbox)
        await self.db.write(store.add, key, extra, own)

    async def prepare(self, call: Call) -> tuple[Environment, list[str]]:
        """The call's environment, and what went wrong with packages that it didn't ask for."""
        place, own, report = call.place, call.place.declared.packages, call.context.report
        apart = place.declared.apart.get(call.script.path) if call.script else None
        key = f"{place.key}{APART}{call.script.path}" if call.script and apart else place.key
        added = await self.db.read(store.added, place.key, own)
        wanted = merged(added, apart) if apart else merged(own, added)
        environment = await asyncio.to_thread(self.environments.current, key)
        if all(package.is_among(environment.packages) for package in (*wanted, *call.packages)):
            return environment, []
        # One that is asked for now replaces a namesake that may be the trouble.
        wanted = tuple(p for p in merged(wanted, call.packages) if p not in call.packages)
        problems = await self._try_to_build(key, wanted, report, call.no_sandbox)
        if call.packages:
            try:
                await self._build(key, call.packages, report, call.no_sandbox)
            except InstallFailed as error:
                error.source = call.source
                raise
            await self.db.write(store.add, key, call.packages, own)
        return await asyncio.to_thread(self.environments.current, key), problems

    async def forget(self, key: str) -> None:
        await self.db.write(store.forget, key)
        await asyncio.to_thread(self.environments.discard, key)

    async def _try_to_build(
        self, key: str, wanted: Sequence[Package], report: Report, no_sandbox: bool
    ) -> list[str]:
        """The job goes on if this fails, since it may not need them."""
        tried, at, problem = self._failed.get(key, (None, 0, ""))
        if tried == wanted and time.monotonic() < at + _RETRY_SECS:
            return [problem]
        try:
            await self._build(key, wanted, report, no_sandbox)
        except AidaemonError as error:
            self._failed[key] = (wanted, time.monotonic(), str(error))
            return [str(error)]
        return []

    async def _build(
        self, key: str, wanted: Sequence[Package], report: Report, no_sandbox: bool
    ) -> None:
        """With `no_sandbox`, an owner has agreed to that for this install."""
        from aidaemon.features.scripts.packages.indexes import Indexes

        async def run(job: Job, missing: Sequence[Package]) -> Outcome:
            title = f"Installing {one_line(', '.join(p.requirement for p in missing), 80)}"
            report(title)

            def show(output: str) -> None:
                if steps := [*filter(None, map(_STEP.match, output.splitlines()))]:
                    report(f"{title}: {one_line(re.sub(r'(?<![^ ])[^ ]*/', '', steps[-1][1]), 80)}")

            indexes, managers = Indexes(confined), {package.manager for package in missing}
            permit = await asyncio.to_thread(
                lambda: indexes.read(managers, self.environments.pip())
            )
            readable, env = [*job.readable, *indexes.readable], {**indexes.env, **job.env}
            job = replace(job, readable=readable, env=env, on_output=show, unconfined=no_sandbox)
            outcome, _ = await self.launcher.run(job, permit)
            clean = Redactor(password.value for password in permit.secrets).anything
            return replace(outcome, stderr=clean(outcome.stderr))

        confined = not no_sandbox and await self.launcher.sandbox.backend() != "none"
        await self.environments.install(key, wanted, run)
