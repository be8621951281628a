"""Runs a call in its place, once the owner has agreed to all that it needs."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from aidaemon.config.load import Config
from aidaemon.core.errors import AidaemonError, Forbidden, InstallFailed
from aidaemon.core.folder import Folder
from aidaemon.core.marks import inherited
from aidaemon.core.packages import Package, merged
from aidaemon.core.people import Actor
from aidaemon.core.repository import Repository
from aidaemon.core.secrets import LONG_CHARS, Redactor
from aidaemon.core.tools import Question
from aidaemon.engine.space import Space
from aidaemon.features.scripts import consent, notes
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.launcher import Launcher
from aidaemon.features.scripts.marking import following_marks
from aidaemon.features.scripts.packages import Packages
from aidaemon.features.scripts.place import Place, Places
from aidaemon.features.scripts.surroundings import Writers, state_of
from aidaemon.features.scripts.unseen import unseen_changes
from aidaemon.sandbox.job import Job, Outcome
from aidaemon.sandbox.packages.environment import Environment
from aidaemon.sandbox.packages.environments import APART
from aidaemon.skills import bundle
from aidaemon.skills.machine import Machine
from aidaemon.skills.mentions import secrets_named
from aidaemon.skills.skill import Skill
from aidaemon.store import grants
from aidaemon.store.database import Database
from aidaemon.store.homes import home_of

# So that a package which can't be installed doesn't hold up each of the skill's jobs.
_RETRY_SECS = 300


@dataclass(frozen=True)
class Ran:
    outcome: Outcome
    # For the model.
    notes: Sequence[str]
    # Set if its output may be a stranger's.
    untrusted: str


class Runner:
    def __init__(
        self,
        config: Config,
        db: Database,
        machine: Machine,
        launcher: Launcher,
        packages: Packages,
        space: Space,
    ) -> None:
        self.timeout_secs = config.settings.sandbox.timeout_secs
        self.confined = launcher.confined
        self._state_dir = config.state_dir
        self._db = db
        self._writers = Writers()
        self._machine = machine
        self._places = Places(config, machine, launcher.confined)
        self._launcher = launcher
        self._packages = packages
        self._space = space
        self._failed: dict[str, tuple[Sequence[Package], float, str]] = {}

    async def place(self, actor: Actor, skill: Skill | None) -> Place:
        return await asyncio.to_thread(self._places.of, actor, skill)

    async def standing(self, actor: Actor, skill: Skill, text: str, granted: frozenset[str]) -> str:
        """How things stand for its jobs, if there is anything to say."""
        variables = self._machine.variables(skill.header)
        unset = [name for name in secrets_named(text) if name not in variables]
        if not (skill.folder or variables or unset):
            return ""
        try:
            place = await self.place(actor, skill)
        except AidaemonError:
            return ""  # Its first job says why it can't run.
        if place.mode == "off":
            return ""
        return notes.standing(place, await self._packages.installed(skill), unset, granted)

    async def question(self, call: Call) -> Question | None:
        sandbox, place, files = self._launcher.sandbox, call.place, await self._files(call)
        if files and not call.context.home:
            # An earlier call of this turn may have renewed its grant.
            granted = await self._db.read(grants.keys)
            call = replace(call, context=replace(call.context, granted=granted))
        if call.access == "host" and call.script is None:
            return consent.question(call, await self._new(call), consent.Limits(files=files))
        # A script from elsewhere only reads the repository.
        writes = call.command and not (call.script and place.skill and not place.skill.project)
        repository = await call.context.project_folder() if writes else None
        weakness = await sandbox.weakness(repository) if repository else ""
        limits = consent.Limits(weakness, files, await sandbox.backend() == "landlock")
        return consent.question(call, await self._new(call), limits)

    async def install(self, call: Call) -> tuple[Environment, list[str]]:
        """The call's environment, and what went wrong with packages that it didn't ask for."""
        # Again, since the skill's files may have changed since the owner was asked.
        if await self.question(call):
            raise Forbidden("The skill changed after it was approved. Call it again.")
        place, report, packages = call.place, call.context.report, self._packages
        apart = place.declared.apart.get(call.script.path) if call.script else None
        key = f"{place.key}{APART}{call.script.path}" if call.script and apart else place.key
        added = await packages.added(place.key, place.declared.packages)
        wanted = merged(added, apart) if apart else merged(place.declared.packages, added)
        environment = await asyncio.to_thread(packages.environments.current, key)
        if all(package.is_among(environment.packages) for package in (*wanted, *call.packages)):
            return environment, []
        # One that is asked for now replaces a namesake that may be the trouble.
        wanted = tuple(p for p in merged(wanted, call.packages) if p not in call.packages)
        problem = await self._rebuild(key, wanted, call)
        if call.packages:
            try:
                await packages.add(key, place.declared.packages, call.packages, report)
            except InstallFailed as error:
                error.source = call.source
                raise
        environment = await asyncio.to_thread(packages.environments.current, key)
        return environment, [problem] if problem else []

    async def run(self, call: Call, argv: Sequence[str], programs: Sequence[str]) -> Ran:
        environment, problems = await self.install(call)
        job = await asyncio.to_thread(self._job, call, environment, argv, programs)
        own = {job.workspace: "workspace"} | ({job.home: "home"} if job.home else {})
        job = replace(job, share=await self._space.share(call.context.actor, own))
        if repository := await call.context.project_folder():
            elsewhere = call.script and call.place.skill and not call.place.skill.project
            job = _beside(job, repository) if elsewhere else job.moved_into(repository)
        async with self._renewing_grant(call, job), following_marks(call, job) as marks:
            # Until it has ended, there is no telling whether it reached a host.
            marks.fetched = call.source if call.permit.hosts else ""
            with self._packages.environments.using(environment), self._space.changing(own):
                outcome, passage = await self._launcher.run(job, call.permit)
            online = passage.reached or call.any_host or not self.confined
            marks.fetched = call.source if online else ""
        settings = (value for value in call.place.settings.values() if len(value) >= LONG_CHARS)
        hide = Redactor([*settings, *call.place.secrets.values()])
        hide.add(*(call.place.secrets[name] for name in call.revealed), even_words=True)
        stdout, stderr = map(hide.known_in_clipped, (outcome.stdout, outcome.stderr))
        if repository and self.confined and not job.on_host and re.search(r"\bgit\b", call.command):
            unseen = await asyncio.to_thread(unseen_changes, repository)
        else:
            unseen = []
        return Ran(
            replace(outcome, stdout=stdout, stderr=stderr),
            [*problems, *notes.after(call, outcome, passage, environment.packages), *unseen],
            inherited([marks.read, marks.fetched, call.source if problems else ""]),
        )

    @asynccontextmanager
    async def _renewing_grant(self, call: Call, job: Job) -> AsyncIterator[None]:
        """What a command writes itself doesn't end its "always", as long as it is sandboxed."""
        with self._writers.among([job.workspace, self._home(call), *job.writable]) as alone:
            # In a project, the file tools of other conversations may write at the same time.
            renews = call.access != "host" and not (job.repository or call.exposed)
            before = await self._files(call) if renews else ""
            yield
            after = before and await self._files(call)
            if after and after != before and alone():
                old, new = (consent.command_grant(call, files).key for files in (before, after))
                await self._db.write(grants.rekey, old, new)

    async def _files(self, call: Call) -> str:
        if call.script or not call.asks_any_host:
            return ""
        folders = [call.context.workspace.root]
        if not (call.access == "host" and self.confined):
            folders += [self._home(call), *call.place.writable]
        if repository := await call.context.project_folder():
            folders.append(repository.root)
        return await asyncio.to_thread(state_of, folders, call.command)

    def _home(self, call: Call) -> Path:
        context = call.context
        return context.home or home_of(self._state_dir, call.place.key, context.actor.scope)

    async def _new(self, call: Call) -> list[Package]:
        if not call.packages:
            return []
        own = call.place.declared.packages
        known = (*own, *await self._packages.added(call.place.key, own))
        return [package for package in call.packages if not package.is_among(known)]

    async def _rebuild(self, key: str, wanted: Sequence[Package], call: Call) -> str:
        """The job goes on if this fails, since it may not need them."""
        tried, at, problem = self._failed.get(key, ((), 0, ""))
        if tried == wanted and time.monotonic() < at + _RETRY_SECS:
            return problem
        try:
            await self._packages.build(key, wanted, call.context.report)
        except AidaemonError as error:
            self._failed[key] = (wanted, time.monotonic(), str(error))
            return str(error)
        return ""

    def _job(
        self, call: Call, environment: Environment, argv: Sequence[str], programs: Sequence[str]
    ) -> Job:
        place, context, skill = call.place, call.context, call.place.skill
        if call.access == "host" and self.confined:
            return Job(argv, context.workspace.root, programs=programs, on_host=True)
        home = self._home(call)
        _link_into(home, [*place.readable, *place.writable])
        secrets = {name: place.mask(name).text for name in call.placeholders}
        folders = list(place.folders.values())
        job = Job(
            argv,
            context.workspace.root,
            home,
            readable=[*folders, *place.readable],
            writable=place.writable,
            hidden=() if call.script else place.private,
            programs=[*programs, *place.needs.programs, *place.needs.one_program_of],
            aliases=place.folders,
            env={
                **(bundle.variables(skill) if skill else {}),
                **{**place.settings, **place.secrets, **secrets},
            },
            on_host=call.access == "host" and not skill,
        )
        return environment.around(job, [f / part for f in folders for part in ("", "scripts")])


def _link_into(home: Path, granted: Sequence[Path]) -> None:
    """Makes a granted ~/photos work by that name. A link opens nothing that is not granted."""
    real_home = Path(os.path.realpath(Path.home()))
    names = {path.relative_to(real_home) for path in granted if real_home in path.parents}
    for name in names:
        if names.isdisjoint(name.parents):
            Folder(home, "HOME").link(name, real_home / name)


def _beside(job: Job, repository: Repository) -> Job:
    """A skill from elsewhere reads the repository, but leaves what it makes outside it."""

    def found(word: str) -> str:
        there, here = (os.path.lexists(root / word) for root in (repository.root, job.workspace))
        return str(repository.root / word) if there and not here and {".", "/"} & {*word} else word

    return replace(
        job,
        argv=[*map(found, job.argv)],
        readable=[*job.readable, repository.root, *repository.git_elsewhere],
        env={**job.env, "PROJECT_DIR": str(repository.root)},
        repository=repository,
    )
