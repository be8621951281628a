"""Reading a skill's files and running its scripts, and who may."""

import asyncio
import hashlib
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from aidaemon.config.load import Config
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import Forbidden, InvalidInput, NotFound
from aidaemon.core.folder import Folder
from aidaemon.core.people import Actor, Grant
from aidaemon.core.repository import UNGUARDED, Repository
from aidaemon.core.secrets import Redactor, secret_values
from aidaemon.core.text import fenced
from aidaemon.core.tools import Question, ToolContext
from aidaemon.projects.protection import PROTECTED
from aidaemon.sandbox.dependencies import inline_dependencies
from aidaemon.sandbox.environments import Environments
from aidaemon.sandbox.job import Job, Outcome
from aidaemon.sandbox.runner import Sandbox
from aidaemon.skills import bundle
from aidaemon.skills.install.lockfile import changes_to
from aidaemon.skills.machine import Machine
from aidaemon.skills.needs import Needs, full_path
from aidaemon.skills.skill import Skill
from aidaemon.skills.sources import builtin_folder, private_paths

_MAX_TEXT_BYTES = 10_000_000


@dataclass(frozen=True)
class Script:
    """A script, with all that it would be given."""

    skill: Skill
    path: str
    interpreter: str
    digest: str
    dependencies: tuple[str, ...]
    needs: Needs
    variables: dict[str, str]
    readable: tuple[Path, ...]
    writable: tuple[Path, ...]
    confined: bool

    @property
    def asks_for_more(self) -> bool:
        more = (self.variables, self.readable, self.writable, self.dependencies)
        return self.needs.network or any(more)

    @property
    def grant(self) -> Grant:
        label = f"the scripts of {self.skill.name} ({self.digest[:8]})"
        # The same files under other terms, such as with the sandbox off, are asked about again.
        terms = ascii((sorted(self.variables), self.readable, self.writable, self.confined))
        key = f"script:{self.skill.key}:{self.digest}:{hashlib.sha256(terms.encode()).hexdigest()}"
        return Grant(key, label, implied=True)


class Scripts:
    def __init__(
        self, config: Config, machine: Machine, sandbox: Sandbox, redactor: Redactor
    ) -> None:
        self.mode = config.settings.skills.scripts
        self._confined = config.settings.sandbox.backend != "none"
        self._library_dir = config.library_dir
        self._machine = machine
        self._sandbox = sandbox
        self._redactor = redactor
        self._private = private_paths(config)
        self._environments = Environments(config.cache_dir / "environments")
        self._settings = config.settings
        self._own_files = [*filter(None, [config.path]), config.state_dir]
        projects = config.settings.projects.values()
        self._protected = [project.path / name for project in projects for name in PROTECTED]

    def mode_of(self, skill: Skill) -> str:
        return self._settings.scripts_in(skill.project)

    def read(self, skill: Skill, path: str) -> str:
        path = self._visible(skill, path)
        try:
            return decode_text(bundle.folder_of(skill).read(path, _MAX_TEXT_BYTES))
        except InvalidInput as error:
            raise InvalidInput(f"{path} can't be read as text. {error}") from None

    def find(self, actor: Actor, skill: Skill, path: str) -> Script | None:
        """None if the file is not a script."""
        path = self._visible(skill, path)
        folder = bundle.folder_of(skill)
        interpreter = _interpreter(folder, path)
        if interpreter is None or self.mode_of(skill) == "off":
            return None
        variables = self._machine.variables(skill.header)
        if variables:
            actor.require_owner("run a skill that holds a secret")
        dependencies = (
            inline_dependencies(self.read(skill, path)) if interpreter == "python" else ()
        )
        needs = Needs.of(skill.header.metadata)
        return Script(
            skill,
            path,
            interpreter,
            bundle.digest(folder),
            dependencies,
            needs,
            variables,
            readable=_granted(needs.read, self._private),
            writable=_writable(needs.write, self._private, self._protected),
            confined=self._confined,
        )

    async def question(
        self, script: Script, args: Sequence[str], context: ToolContext
    ) -> Question | None:
        await self._sandbox.backend()
        changed = await asyncio.to_thread(changes_to, script.skill, self._library_dir)
        repository = await context.project_folder() if script.skill.project else None
        weakness = await self._sandbox.weakness(repository) if repository else ""
        if not (changed or weakness or self._needs_grant(script)):
            return None
        needs = script.needs
        given = {
            "Packages to install": await asyncio.to_thread(_all_dependencies, script.skill),
            "Changed since it was installed": changed[:20],
            "Variables": list(script.variables),
            "Also reads": list(map(str, script.readable)),
            "Also writes": list(map(str, script.writable)),
        }
        lines = [
            f"Allow the scripts of the {script.skill.source} skill {script.skill.name}? "
            "You are asked again if any of its files changes.\n",
            f"- Files: `{script.skill.folder}` (hash {script.digest[:12]})",
            f"- Network: {'yes' if needs.network else 'no'}"
            if script.confined
            else "- The sandbox is off, so they can do all that the daemon can",
            *(f"- {title}: `{'`, `'.join(items)}`" for title, items in given.items() if items),
        ]
        if weakness:
            lines.append(f"- {UNGUARDED} {weakness} Until then you are asked each time")
        lines.append(f"\nIt wants to run:\n\n{fenced(shlex.join([script.path, *args]))}")
        # Its arguments could carry off whatever a web page asked for.
        exposed = needs.network and not context.untrusted_sources <= {"script"}
        known = script.grant.key in context.granted
        return Question("\n".join(lines), None if known and (exposed or weakness) else script.grant)

    async def run(self, script: Script, args: Sequence[str], context: ToolContext) -> Outcome:
        await self._sandbox.backend()
        folder, needs = bundle.folder_of(script.skill).root.resolve(), script.needs
        readable = [folder, *script.readable]
        # Again, since `question` may have failed, or the files may have changed since.
        changed = await asyncio.to_thread(changes_to, script.skill, self._library_dir)
        if (changed or self._needs_grant(script)) and script.grant.key not in context.granted:
            raise Forbidden("The skill's files changed after they were approved. Call it again.")
        program = sys.executable if script.interpreter == "python" else script.interpreter
        if script.dependencies:
            python = await self._environments.python_for(script.dependencies)
            program = str(python)
            readable.append(python.parents[1])
        elif not shutil.which(program):
            raise NotFound(f"{script.path} needs {program}, which is not on the daemon's PATH.")
        self._redactor.add(*secret_values(script.variables))
        job = Job(
            argv=[program, str(folder / script.path), *args],
            workspace=context.workspace.root,
            readable=readable,
            writable=script.writable,
            programs=[script.interpreter, *needs.programs, *needs.one_program_of],
            env={"SKILL_DIR": str(folder), **script.variables},
            network=needs.network,
        )
        if repository := await context.project_folder():
            job = job.moved_into(repository) if script.skill.project else _beside(job, repository)
        outcome = await self._sandbox.run(job)
        hide = Redactor(script.variables.values()).known_in_clipped
        return replace(outcome, stdout=hide(outcome.stdout), stderr=hide(outcome.stderr))

    def _needs_grant(self, script: Script) -> bool:
        """A repository's own files grant nothing, so what they declare is always asked about."""
        declared = bool(script.skill.project) and script.asks_for_more
        return declared or self.mode_of(script.skill) == "ask"

    def _visible(self, skill: Skill, path: str) -> str:
        for start in (f"{bundle.virtual_directory(skill)}/", "{baseDir}/"):
            path = path.removeprefix(start)
        inside = str(bundle.folder_of(skill).inside(path))
        whole = Path(os.path.realpath(bundle.folder_of(skill).root / inside))
        if skill.project and any(whole.is_relative_to(own.resolve()) for own in self._own_files):
            raise Forbidden(f"{inside} is the daemon's own, so it is not shown.")
        if self.mode_of(skill) == "off" and bundle.is_script(skill, inside):
            raise Forbidden("Scripts are turned off. Do the task without them.")
        if any(part.startswith(".env") or part == ".git" for part in PurePath(inside).parts):
            raise Forbidden(f"{inside} may hold secrets, so it is not shown.")
        return inside


def _beside(job: Job, repository: Repository) -> Job:
    """A skill from elsewhere reads the repository, but leaves what it makes outside it."""

    def found(word: str) -> str:
        there, here = (os.path.lexists(root / word) for root in (repository.root, job.workspace))
        return str(repository.root / word) if there and not here and {".", "/"} & {*word} else word

    return replace(
        job,
        argv=[*map(found, job.argv)],
        readable=[*job.readable, repository.root],
        env={**job.env, "PROJECT_DIR": str(repository.root)},
        repository=repository,
    )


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


def _interpreter(folder: Folder, path: str) -> str | None:
    with folder.open(path, "rb") as file:
        first_line = file.readline(200)
    if suffix := PurePath(path).suffix.lower():
        return bundle.INTERPRETERS.get(suffix)
    named = {b"python": "python", b"uv run": "python", b"node": "node", b"sh": "bash"}
    found = (program for word, program in named.items() if word in first_line)
    return next(found, None) if first_line.startswith(b"#!") else None


def _all_dependencies(skill: Skill) -> list[str]:
    """Of every script, since one approval covers them all."""
    folder = bundle.folder_of(skill)
    found: set[str] = set()
    for path, _ in folder.files(skipped=()):
        # A script that can't be read here can't be run either.
        try:
            if _interpreter(folder, path) == "python":
                found.update(inline_dependencies(decode_text(folder.read(path, _MAX_TEXT_BYTES))))
        except (InvalidInput, Forbidden, NotFound):
            continue
    return sorted(found)
