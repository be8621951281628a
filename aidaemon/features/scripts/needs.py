"""Checking what a skill needs, and installing its packages ahead of its first use."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aidaemon.core.confinement import NOT_CONFINED
from aidaemon.core.errors import Conflict
from aidaemon.core.packages import Package, merged, named
from aidaemon.core.people import Actor
from aidaemon.engine.skills import SKILLS_ARE_OFF
from aidaemon.features.scripts.packages.installer import Installer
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
class SetupPlan:
    skill: str
    # Those that are not installed yet.
    packages: list[Package]
    problems: tuple[str, ...]
    # What the owner must be told, if no sandbox works.
    unconfined: str = ""


@dataclass(frozen=True)
class Setup:
    library: Library
    installer: Installer

    async def check(self, actor: Actor, name: str) -> Checked:
        skill, machine = await self._skill(actor, name), self.library.machine
        body, installed = await self.library.body(skill), await self.installer.installed(skill)
        contents = await asyncio.to_thread(Contents.of, skill)
        needs = await asyncio.to_thread(
            checklist, skill.header, body, contents, machine, installed, skill.project
        )
        return Checked(skill.name, all(need.present for need in needs if need.required), needs)

    async def plan(
        self, actor: Actor, name: str, pip: Sequence[str] = (), npm: Sequence[str] = ()
    ) -> SetupPlan:
        skill = await self._skill(actor, name)
        own = await asyncio.to_thread(declared, skill)
        installed = await self.installer.installed(skill)
        new = [p for p in merged(own.packages, named(pip, npm)) if not p.is_among(installed)]
        absent = new and await self.installer.launcher.sandbox.is_absent()
        return SetupPlan(skill.name, new, own.problems, NOT_CONFINED if absent else "")

    async def install(
        self,
        actor: Actor,
        name: str,
        shown: Sequence[str],
        report: Callable[[str], None],
        pip: Sequence[str] = (),
        npm: Sequence[str] = (),
        warned: bool = False,
    ) -> None:
        """What `plan` had `shown`. Without a sandbox only if the owner was `warned` of that."""
        plan, skill = await self.plan(actor, name, pip, npm), await self._skill(actor, name)
        if any(package.requirement not in shown for package in plan.packages):
            raise Conflict(f"{skill.name} now asks for other packages. Start again.")
        no_sandbox = warned and bool(plan.unconfined)
        await self.installer.install(skill, named(pip, npm), report, no_sandbox)

    async def _skill(self, actor: Actor, name: str) -> Skill:
        actor.require_owner("set up skills")
        if not self.library.enabled:
            raise Conflict(SKILLS_ARE_OFF)
        skill = (await self.library.catalog(actor.project)).get(name)
        if not skill.revision:
            raise Conflict(f"{skill.name} is {skill.status}. {skill.problems[-1]}")
        return skill
