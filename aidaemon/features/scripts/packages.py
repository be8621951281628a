"""Installing a skill's Python and Node packages."""

import asyncio
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace

from aidaemon.config.load import Config
from aidaemon.core.packages import Package, merged
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import one_line
from aidaemon.features.scripts.launcher import Launcher
from aidaemon.net.proxy.permit import ANY_HOST, Permit, Secret, host_pattern
from aidaemon.sandbox.job import Job, Outcome
from aidaemon.sandbox.packages.environments import Environments
from aidaemon.sandbox.packages.indexes import Indexes
from aidaemon.skills.belongings import key_of
from aidaemon.skills.packages import declared
from aidaemon.skills.skill import Skill
from aidaemon.store import packages
from aidaemon.store.database import Database

Report = Callable[[str], None]

_STEP = re.compile(r"^\s*((?:Collecting|Downloading|Building wheel for|Installing) \S+|added \d+)")


class Packages:
    def __init__(self, config: Config, db: Database, launcher: Launcher) -> None:
        self.environments = Environments(config.cache_dir)
        self._db = db
        self._launcher = launcher

    async def installed(self, skill: Skill) -> tuple[Package, ...]:
        return (await asyncio.to_thread(self.environments.current, key_of(skill))).packages

    async def added(self, key: str, own: Sequence[Package]) -> tuple[Package, ...]:
        """Those that an owner agreed to, beside the skill's `own`."""
        return await self._db.read(packages.added, key, own)

    async def install(self, skill: Skill, extra: Sequence[Package], report: Report) -> None:
        """What it declares, what was added before, and `extra`."""
        key, own = key_of(skill), (await asyncio.to_thread(declared, skill)).packages
        await self.build(key, merged(merged(own, await self.added(key, own)), extra), report)
        await self._db.write(packages.add, key, extra, own)

    async def add(
        self, key: str, own: Sequence[Package], extra: Sequence[Package], report: Report
    ) -> None:
        """For those that an owner has agreed to. They are recorded once they are in place."""
        await self.build(key, extra, report)
        await self._db.write(packages.add, key, extra, own)

    async def build(self, key: str, wanted: Sequence[Package], report: Report) -> None:
        async def run(job: Job, missing: Sequence[Package]) -> Outcome:
            title = f"Installing {one_line(', '.join(p.requirement for p in missing), 80)}"
            report(title)

            def show(output: str) -> None:
                if steps := [*filter(None, map(_STEP.match, output.splitlines()))]:
                    report(f"{title}: {one_line(re.sub(r'(?<![^ ])[^ ]*/', '', steps[-1][1]), 80)}")

            return await self._run(replace(job, on_output=show), {p.manager for p in missing})

        await self._launcher.sandbox.backend()
        await self.environments.install(key, wanted, run)

    async def _run(self, job: Job, managers: set[str]) -> Outcome:
        """A package's build code runs in this job, so it doesn't hold the index's password."""
        passwords: list[Secret] = []

        def hide(host: str, value: str) -> str:
            placeholder = f"aidaemon_{secrets.token_hex(12)}"
            passwords.append(
                Secret("the index's password", placeholder, value, (host_pattern(host),))
            )
            return placeholder if self._launcher.confined else value

        indexes = Indexes(hide)
        if "pip" in managers:
            await asyncio.to_thread(lambda: indexes.read_pip(self.environments.pip()))
        if "npm" in managers:
            await asyncio.to_thread(indexes.read_npm)
        # An index sends its files from hosts of its own choosing, and the job holds no user's data.
        trusted = tuple(map(host_pattern, indexes.hosts))
        if indexes.client_certificate:
            # The proxy shows it, and opens HTTPS only to a host that has a secret.
            for host in indexes.hosts:
                hide(host, secrets.token_hex())
        permit = Permit(
            (ANY_HOST, *trusted),
            tuple(passwords),
            trusted,
            indexes.proxy,
            indexes.ca_file,
            indexes.client_certificate,
            only_reads=True,
        )
        if indexes.client_certificate and not self._launcher.confined:
            indexes.env["PIP_CLIENT_CERT"] = indexes.client_certificate
        job = replace(
            job, readable=[*job.readable, *indexes.readable], env={**indexes.env, **job.env}
        )
        outcome, _ = await self._launcher.run(job, permit)
        clean = Redactor(password.value for password in passwords).anything
        return replace(outcome, stderr=clean(outcome.stderr))
