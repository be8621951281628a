"""All that a skill's jobs are given, as it stands on disk and in the config now."""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from aidaemon.config.load import Config
from aidaemon.core.errors import Forbidden
from aidaemon.core.folder import Folder
from aidaemon.core.people import Actor, Grant
from aidaemon.features.scripts.files import code_of, private_files
from aidaemon.features.scripts.masks import Mask, masked
from aidaemon.net.proxy.permit import ANY_HOST, host_pattern, hosts_in
from aidaemon.skills import bundle
from aidaemon.skills.belongings import key_of
from aidaemon.skills.lockfile import changes_to
from aidaemon.skills.machine import Machine
from aidaemon.skills.needs import NOTHING, Needs, full_path
from aidaemon.skills.packages import Declared, declared
from aidaemon.skills.project.protection import PROTECTED
from aidaemon.skills.skill import Skill
from aidaemon.skills.sources import builtin_folder, private_paths

_MAX_NAMED_HOSTS = 20


@dataclass(frozen=True)
class Place:
    """The default is for a command that runs for no skill."""

    skill: Skill | None = None
    mode: str = "allow"
    digest: str = ""
    # Real folders, by the names under which the model knows them.
    folders: Mapping[Path, Path] = field(default_factory=dict)
    has_code: bool = False
    # Its files that may hold keys, which its scripts can read and a command can't.
    private: Sequence[Path] = ()
    # Its files that differ from those that were installed.
    changed: Sequence[str] = ()
    declared: Declared = field(default_factory=Declared)
    needs: Needs = NOTHING
    hosts: tuple[str, ...] = ()
    # If it declares the whole network and has secrets: the hosts in its code and variables.
    named_hosts: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    confined: bool = True

    @property
    def key(self) -> str:
        return key_of(self.skill) if self.skill else ""

    @property
    def title(self) -> str:
        return f"the skill {self.skill.name}" if self.skill else "commands that run for no skill"

    @property
    def packages(self) -> list[str]:
        """Of every script, since one approval covers them all."""
        groups = (self.declared.packages, *self.declared.apart.values())
        return sorted({package.requirement for group in groups for package in group})

    @property
    def asks_for_more(self) -> bool:
        more = (self.settings, self.secrets, self.readable, self.writable, self.hosts)
        return self.needs.network or any(more) or bool(self.packages)

    @property
    def needs_grant(self) -> bool:
        """A repository's own files grant nothing, so what they declare is always asked about."""
        if not (self.skill and (self.has_code or self.asks_for_more)):
            return False
        in_project = bool(self.skill.project) and self.asks_for_more
        return self.mode == "ask" or in_project or bool(self.changed)

    @property
    def grant(self) -> Grant:
        assert self.skill
        # The same files under other terms, such as with the sandbox off, are asked about again.
        names = sorted({*self.settings, *self.secrets})
        terms = ascii((names, self.readable, self.writable, self.confined))
        if self.asks_for_more:
            terms += ascii((self.packages, self.named_hosts, list(self.secrets)))
        key = f"script:{self.skill.key}:{self.digest}:{hashlib.sha256(terms.encode()).hexdigest()}"
        return Grant(key, f"the scripts of {self.skill.name} ({self.digest[:8]})", implied=True)

    def host_grant(self, host: str) -> Grant:
        return Grant(f"host:{self.key}:{host}", f"{self.title} to reach {host}")

    def reveal_grant(self, name: str) -> Grant:
        label = f"the scripts of {self.title} ({self.digest[:8]}) to hold {name}"
        return Grant(f"reveal:{self.key}:{self.digest}:{name}", label)

    def standing_hosts(self, granted: frozenset[str]) -> tuple[str, ...]:
        """Those that it declares, and those that an owner allowed for good."""
        start = self.host_grant("").key
        allowed = sorted(key.removeprefix(start) for key in granted if key.startswith(start))
        return tuple(dict.fromkeys([*self.hosts, *allowed]))

    def mask(self, name: str) -> Mask:
        return masked(self.key, name, self.secrets[name])


class Places:
    def __init__(self, config: Config, machine: Machine, confined: bool) -> None:
        self._config = config
        self._machine = machine
        self._confined = confined
        self._private = private_paths(config)
        projects = config.settings.projects.values()
        self._protected = [project.path / name for project in projects for name in PROTECTED]

    def of(self, actor: Actor, skill: Skill | None) -> Place:
        """It reads the disk."""
        if skill is None:
            return Place(confined=self._confined)
        variables, needs = self._machine.variables(skill.header), Needs.of(skill.header.metadata)
        if variables:
            actor.require_owner("run a skill that holds a secret")
        # An address with nothing to hide but its host is a setting.
        named_secret = self._machine.secret_names(skill.header)
        hidden = {name for name in named_secret if masked("", name, variables[name]).values}
        settings = {name: value for name, value in variables.items() if name not in hidden}
        folders = bundle.places(skill)
        digests = [
            bundle.digest(Folder(root, f"the skill {skill.name}")) for root in folders.values()
        ]
        digest = "".join(digests) or skill.header.hash
        packages, has_code, in_code, private = _contents(_Version(skill.file, digest, skill))
        in_variables = hosts_in(" ".join(variables.values()))
        named = dict.fromkeys([*in_variables, *in_code] if needs.network and hidden else ())
        return Place(
            skill,
            self._config.settings.scripts_in(skill.project),
            digest,
            folders,
            has_code,
            private,
            changes_to(skill, self._config.library_dir) if folders else (),
            packages,
            needs,
            hosts=tuple(host for host in map(host_pattern, needs.hosts) if host != ANY_HOST),
            named_hosts=tuple(named)[:_MAX_NAMED_HOSTS],
            settings=settings,
            secrets={name: variables[name] for name in sorted(hidden)},
            readable=_granted(needs.read, self._private),
            writable=_writable(needs.write, self._private, self._protected),
            confined=self._confined,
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


def _granted(declared: Sequence[str], private: Sequence[Path]) -> tuple[Path, ...]:
    paths = tuple(full_path(text).resolve() for text in declared)
    for path in paths:
        if any(path.is_relative_to(own.resolve()) for own in private):
            raise Forbidden(f"The skill asks for {path}, which is the daemon's own.")
    return paths


def _writable(
    declared: Sequence[str], private: Sequence[Path], protected: Sequence[Path]
) -> tuple[Path, ...]:
    code = [builtin_folder(), Path(__file__).parents[1], Path(sys.prefix), Path(sys.base_prefix)]
    paths = _granted(declared, [*private, *code])
    for path in paths:
        if any(own.resolve().is_relative_to(path) for own in code):
            raise Forbidden(f"The skill asks to write to {path}, which holds the daemon's code.")
        for own in map(Path.resolve, protected):
            if own.is_relative_to(path) or path.is_relative_to(own):
                raise Forbidden(f"The skill asks to write to {path}, but {own} is read-only.")
    return paths
