"""Finds the skill that a call is for, and gathers its place."""

import asyncio
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from aidaemon.config.load import Config
from aidaemon.core.errors import Forbidden, InvalidInput
from aidaemon.core.folder import Folder
from aidaemon.core.people import Actor
from aidaemon.core.tools import ToolContext
from aidaemon.engine.skills import UsableSkills
from aidaemon.features.scripts.files import SkillFiles, code_of, private_files
from aidaemon.features.scripts.place import Place, masked
from aidaemon.net.proxy.permit import ANY_HOST, host_pattern, hosts_in
from aidaemon.skills import bundle, removed
from aidaemon.skills.folders import hash_of_hashes
from aidaemon.skills.lockfile import changes_to
from aidaemon.skills.machine import Machine
from aidaemon.skills.needs import Needs, full_path
from aidaemon.skills.packages import Declared, declared
from aidaemon.skills.project.protection import PROTECTED
from aidaemon.skills.skill import Skill
from aidaemon.skills.sources import builtin_folder, private_paths
from aidaemon.skills.vault import key_of
from aidaemon.store.homes import home_of, set_aside

NO_SKILL = "none"

_MAX_NAMED_HOSTS = 20


@dataclass(frozen=True)
class PlaceFinder:
    config: Config
    machine: Machine
    skills: UsableSkills
    files: SkillFiles

    async def find(
        self, context: ToolContext, name: str, command: str = "", lasting: bool = False
    ) -> Place:
        """If what the call leaves is `lasting`, it isn't put in a place that nobody chose."""
        if name.lower() == NO_SKILL:
            return await self.of(context.actor, None)
        if name:
            skill = await self.skills.for_model(context, name)
            if not self.files.may_run(skill):
                raise Forbidden(f"Scripts are turned off for {skill.name}. Leave `skill` out.")
            return await self.of(context.actor, skill)
        active = await self._active(context, command, lasting)
        try:
            return await self.of(context.actor, active)
        except Forbidden:
            if context.actor.is_owner:
                raise
            # A skill that a member may not run must not take the terminal from them.
            return await self.of(context.actor, None)

    async def of(self, actor: Actor, skill: Skill | None) -> Place:
        return await asyncio.to_thread(self._gather, actor, skill)

    async def forget(self, key: str) -> None:
        """Its homes hold people's data, so they are set aside and not deleted."""
        await asyncio.to_thread(self.machine.vault.empty, key)
        aside = self.config.state_dir / removed.FOLDER / f"{time.time_ns()}-homes"
        await asyncio.to_thread(set_aside, self.config.state_dir, key, aside)

    async def _active(self, context: ToolContext, command: str, lasting: bool) -> Skill | None:
        active = await self.skills.in_use(context)
        if len(active) > 1:
            names = [skill.header.slug for skill in active if self.files.may_run(skill)]
            active = [skill for skill in active if f"{bundle.virtual_directory(skill)}/" in command]
            if lasting and names and len(active) != 1:
                raise InvalidInput(
                    "Several skills are active, and each has its own ~ and packages. Call again "
                    f"with `skill` set to the one it is for: {', '.join(names)}, or {NO_SKILL}."
                )
        return active[0] if len(active) == 1 and self.files.may_run(active[0]) else None

    def _gather(self, actor: Actor, skill: Skill | None) -> Place:
        home = home_of(self.config.state_dir, key_of(skill) if skill else "", actor.scope)
        confined = self.config.settings.sandbox.confines
        if skill is None:
            return Place(home, confined)
        variables, needs = self.machine.variables(skill.header), Needs.of(skill.header.metadata)
        if variables:
            actor.require_owner("run a skill that holds a secret")
        # An address with nothing to hide but its host is a setting.
        named_secret = self.machine.secret_names(skill.header)
        hidden = {name for name in named_secret if masked("", name, variables[name]).values}
        settings = {name: value for name, value in variables.items() if name not in hidden}
        folders = bundle.places(skill)
        title = f"the skill {skill.name}"
        hashes = [bundle.file_hashes(Folder(root, title)) for root in folders.values()]
        digest = "".join(map(bundle.digest, hashes)) or skill.header.hash
        packages, has_code, in_code, private = _contents(_Version(skill.file, digest, skill))
        in_variables = hosts_in(" ".join(variables.values()))
        named = dict.fromkeys([*in_variables, *in_code] if needs.network and hidden else ())
        return Place(
            home,
            confined,
            skill,
            self.config.settings.scripts_in(skill.project),
            digest,
            folders,
            has_code,
            private,
            changes_to(skill, self.config.library_dir) if folders else (),
            packages,
            needs,
            hash=hash_of_hashes(hashes[0]) if hashes else digest,
            hosts=tuple(host for host in map(host_pattern, needs.hosts) if host != ANY_HOST),
            named_hosts=tuple(named)[:_MAX_NAMED_HOSTS],
            settings=settings,
            secrets={name: variables[name] for name in sorted(hidden)},
            readable=_granted(needs.read, self.config),
            writable=_writable(needs.write, self.config),
        )


@dataclass(frozen=True)
class _Version:
    file: str
    digest: str
    skill: Skill = field(compare=False)


@lru_cache(maxsize=256)
def _contents(version: _Version) -> tuple[Declared, bool, list[str], list[Path]]:
    """Its packages, whether it has code, the hosts which that names, and its private files."""
    has_code, hosts = False, []
    for source in code_of(version.skill):
        has_code = True
        hosts += hosts_in(source)[:_MAX_NAMED_HOSTS]
    return declared(version.skill), has_code, hosts, private_files(version.skill)


def _granted(declared: Sequence[str], config: Config, *code: Path) -> tuple[Path, ...]:
    paths = tuple(full_path(text).resolve() for text in declared)
    for path in paths:
        if any(path.is_relative_to(own.resolve()) for own in (*private_paths(config), *code)):
            raise Forbidden(f"The skill asks for {path}, which is the daemon's own.")
    return paths


def _writable(declared: Sequence[str], config: Config) -> tuple[Path, ...]:
    code = [builtin_folder(), Path(__file__).parents[2], Path(sys.prefix), Path(sys.base_prefix)]
    protected = [one.path / name for one in config.settings.projects.values() for name in PROTECTED]
    paths = _granted(declared, config, *code)
    for path in paths:
        if any(own.resolve().is_relative_to(path) for own in code):
            raise Forbidden(f"The skill asks to write to {path}, which holds the daemon's code.")
        for own in map(Path.resolve, protected):
            if own.is_relative_to(path) or path.is_relative_to(own):
                raise Forbidden(f"The skill asks to write to {path}, but {own} is read-only.")
    return paths
