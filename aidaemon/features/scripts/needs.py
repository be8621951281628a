"""Checking what a skill needs, and installing its packages ahead of its first use."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from aidaemon.core.errors import Conflict
from aidaemon.core.packages import Package, merged
from aidaemon.core.people import Actor
from aidaemon.engine.following import Jobs, JobState
from aidaemon.engine.skills import SKILLS_ARE_OFF
from aidaemon.features.scripts.packages import Packages
from aidaemon.skills.checklist import Need, checklist
from aidaemon.skills.library import Library
from aidaemon.skills.packages import Contents, declared
from aidaemon.skills.skill import Skill


@dataclass(frozen=True)
class Checked:
    skill: str
    # Nothing that it requires is missing.
    ready: bool
    needs: list[Need]


@dataclass(frozen=True)
class Plan:
    skill: str
    # Those that are not installed yet.
    packages: list[Package]
    problems: tuple[str, ...]


class Setup:
    def __init__(self, library: Library, packages: Packages) -> None:
        self._library = library
        self._packages = packages
        self._jobs = Jobs()

    async def close(self) -> None:
        await self._jobs.close()

    async def check(self, actor: Actor, name: str) -> Checked:
        skill = await self._skill(actor, name)
        body, installed = await self._library.body(skill), await self._packages.installed(skill)
        machine = self._library.machine
        needs = await asyncio.to_thread(
            lambda: checklist(
                skill.header, body, Contents.of(skill), machine, installed, skill.project
            )
        )
        return Checked(skill.name, all(need.present for need in needs if need.required), needs)

    async def plan(
        self, actor: Actor, name: str, pip: Sequence[str] = (), npm: Sequence[str] = ()
    ) -> Plan:
        skill = await self._skill(actor, name)
        own, installed = (
            await asyncio.to_thread(declared, skill),
            await self._packages.installed(skill),
        )
        wanted = merged(own.packages, _given(pip, npm))
        return Plan(skill.name, [p for p in wanted if not p.is_among(installed)], own.problems)

    async def start(
        self,
        actor: Actor,
        name: str,
        shown: Sequence[str],
        pip: Sequence[str] = (),
        npm: Sequence[str] = (),
    ) -> str:
        """Install what `plan` had `shown`, as a job to `follow`."""
        plan, skill = await self.plan(actor, name, pip, npm), await self._skill(actor, name)
        if any(package.requirement not in shown for package in plan.packages):
            raise Conflict(f"{skill.name} now asks for other packages. Start again.")
        extra = _given(pip, npm)
        return self._jobs.start(lambda report: self._packages.install(actor, skill, extra, report))

    async def follow(self, actor: Actor, job: str) -> JobState:
        actor.require_owner("set up skills")
        return await self._jobs.follow(job)

    async def _skill(self, actor: Actor, name: str) -> Skill:
        actor.require_owner("set up skills")
        if not self._library.enabled:
            raise Conflict(SKILLS_ARE_OFF)
        skill = (await self._library.catalog(actor.project)).get(name)
        if not skill.revision:
            raise Conflict(f"{skill.name} is {skill.status}. {skill.problems[-1]}")
        return skill


def _given(pip: Sequence[str], npm: Sequence[str]) -> list[Package]:
    return [*(Package.of("pip", text) for text in pip), *(Package.of("npm", text) for text in npm)]
