"""Runs a call in its place, once the owner has agreed to all that it needs."""

import asyncio
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from aidaemon.core.errors import Forbidden
from aidaemon.core.folder import Folder
from aidaemon.core.marks import inherited
from aidaemon.core.repository import Repository
from aidaemon.core.secrets import LONG_CHARS, Redactor
from aidaemon.engine.space import Space
from aidaemon.features.jobs import Log
from aidaemon.features.scripts import notes
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.consent import Consent
from aidaemon.features.scripts.launcher import Launcher
from aidaemon.features.scripts.marking import following_marks
from aidaemon.features.scripts.packages.environments import Environment
from aidaemon.features.scripts.packages.installer import Installer
from aidaemon.sandbox.job import Job, Outcome
from aidaemon.skills import bundle

if TYPE_CHECKING:
    from aidaemon.features.scripts.loopback import Loopback


@dataclass(frozen=True)
class Ran:
    outcome: Outcome
    # For the model.
    notes: Sequence[str]
    # Set if its output may be a stranger's.
    untrusted: str


@dataclass(frozen=True)
class JobRunner:
    consent: Consent
    installer: Installer
    launcher: Launcher
    space: Space

    async def install(self, call: Call) -> tuple[Environment, list[str]]:
        # Again, since the skill's files may have changed since the owner was asked.
        if await self.consent.question(call):
            raise Forbidden("The skill changed after it was approved. Call it again.")
        return await self.installer.prepare(call)

    async def run(
        self, call: Call, argv: Sequence[str], programs: Sequence[str], log: Log | None = None
    ) -> Ran:
        """With a `log`, its output goes there as it comes."""
        environment, problems = await self.install(call)
        confined = call.place.confined
        job = await asyncio.to_thread(_job, call, environment, argv, programs)
        job = replace(job, unconfined=call.no_sandbox)
        own = {job.workspace: "workspace"} | ({job.home: "home"} if job.home else {})
        job = replace(job, share=await self.space.share(call.context.actor, own))
        job = replace(job, limits={"timeout_secs": call.seconds}) if call.seconds else job
        hide = _own_secrets(call)
        if repository := await call.context.project_folder():
            job = _beside(job, repository) if call.is_from_elsewhere else job.moved_into(repository)
        async with self.consent.renewing_grant(call, job), following_marks(call, job) as marks:
            # Until it has ended, there is no telling whether it reached a host.
            marks.fetched = call.source if call.permit.hosts or not confined else ""
            whose = (call.context.conversation_id, call.context.actor.person)
            mark = inherited([marks.read, marks.fetched])
            async with self.launcher.loopbacks.joined(whose, mark, call.background) as loopback:
                marks.met = loopback.met
                job = _logged(job, log, hide, loopback) if log else job
                with self.installer.environments.using(environment), self.space.changing(own):
                    outcome, tried = await self.launcher.run(job, call.permit, loopback)
            online = tried.reached or call.any_host or not confined
            marks.fetched = call.source if online else ""
        stdout, stderr = map(hide.known_in_clipped, (outcome.stdout, outcome.stderr))
        told = [*problems, *notes.after(call, outcome, tried, environment.packages)]
        if repository and confined and not job.on_host and re.search(r"\bgit\b", call.command):
            told += await asyncio.to_thread(notes.unseen_changes, repository)
        return Ran(
            replace(outcome, stdout=stdout, stderr=stderr),
            told,
            inherited([marks.read, marks.fetched, *marks.met, call.source if problems else ""]),
        )


def _own_secrets(call: Call) -> Redactor:
    settings = (value for value in call.place.settings.values() if len(value) >= LONG_CHARS)
    hide = Redactor([*settings, *call.place.secrets.values()])
    hide.add(*(call.place.secrets[name] for name in call.revealed), even_words=True)
    return hide


def _logged(job: Job, log: Log, hide: Redactor, loopback: "Loopback") -> Job:
    def add(text: str) -> None:
        log.mark = loopback.mark
        log.add(text)

    log.begin(hide)
    # Python would otherwise keep what it prints to a pipe until it ends.
    env = {"PYTHONUNBUFFERED": "1", **job.env}
    return replace(job, env=env, on_output=add, background=True)


def _job(call: Call, environment: Environment, argv: Sequence[str], programs: Sequence[str]) -> Job:
    place, context, skill = call.place, call.context, call.place.skill
    if call.leaves_sandbox:
        return Job(argv, context.workspace.root, programs=programs, on_host=True)
    _link_into(call.home, [*place.readable, *place.writable])
    secrets = {name: place.mask(name).text for name in call.placeholders}
    folders = list(place.folders.values())
    job = Job(
        argv,
        context.workspace.root,
        call.home,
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
