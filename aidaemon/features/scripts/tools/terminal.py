"""The tool that runs a shell command in the project, or else in the conversation's workspace."""

import asyncio
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from pydantic import Field

from aidaemon.core import installers
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.folder import Folder
from aidaemon.core.packages import Package, packages_of
from aidaemon.core.text import well_formed
from aidaemon.core.tools import Arguments, ToolContext, ToolResult
from aidaemon.features.scripts import paths
from aidaemon.features.scripts.call import Call, Reach
from aidaemon.features.scripts.finder import NO_SKILL
from aidaemon.features.scripts.notes import names_home
from aidaemon.features.scripts.tools.base import JobTool, NameList
from aidaemon.skills.mentions import secrets_named
from aidaemon.skills.project.paths import Paths

_PROGRAMS = re.compile(r"(?:\A|[;&|(\n])[ \t]*+([\w.+-]+)")
# A command that makes an environment of its own, or a Node project, installs into that.
_OWN_ENVIRONMENT = re.compile(r"\bvenv\b|\bvirtualenv\b|bin/activate")
_OWN_PROJECT = re.compile(r"\bcd\s|\bnpm\s+(init|create)\b|package\.json")
_MAX_REQUIREMENTS_BYTES = 100_000


class TerminalArguments(Arguments):
    command: str = Field(min_length=1, max_length=100_000)
    skill: str = Field("", description="Default: the active skill, if there is just one")
    hosts: NameList = Field(default_factory=list, description="Those it must reach")
    access: Reach = Field(
        "sandbox", description="network: any host. host: no sandbox. Both ask the owner"
    )
    reveal: NameList = Field(
        default_factory=list, description="Secrets needed as they are, not just in HTTP requests"
    )


@dataclass
class Terminal(JobTool[TerminalArguments]):
    name = "terminal"
    arguments = TerminalArguments

    def __post_init__(self) -> None:
        own = "It has its skill's folder ($SKILL_DIR, read-only), packages and secrets. "
        self.description = (
            "Run a shell command in the workspace, sandboxed and offline, for up to "
            f"{self.settings.sandbox.timeout_secs:g} s. "
            f"{own if self.settings.skills.enabled else ''}The workspace and ~ "
            "last; /tmp and processes don't. Its files reach the user only by send_file."
        )

    async def run(self, args: TerminalArguments, context: ToolContext) -> ToolResult:
        call, repository = await self._call(args, context), await context.project_folder()
        cwd = (repository or context.workspace).root
        command = await asyncio.to_thread(paths.in_command, call.command, call.place, cwd)
        argv = [shutil.which("bash") or "/bin/sh", "-c", command]
        ran = await self.runner.run(call, argv, _PROGRAMS.findall(command)[:20])
        outcome, notes = ran.outcome, list(ran.notes)
        missed = not outcome.worked or secrets_named(call.command)
        if missed and not (call.place.skill or args.skill) and len(context.in_use()) > 1:
            notes.append("It ran for no skill, since several are active. Name one in `skill`.")
        parts = [outcome.stdout, outcome.stderr and f"[stderr]\n{outcome.stderr}", outcome.stopped]
        lines = [*filter(None, map(str.rstrip, parts)), f"[exit code {outcome.exit_code}]"]
        return ToolResult(
            "\n".join([*lines, *(f"[{note}]" for note in notes)]),
            "ok" if outcome.worked else "error",
            untrusted=ran.untrusted,
            touched=tuple(Paths(repository.root).existing(call.command)) if repository else (),
        )

    async def _call(self, args: TerminalArguments, context: ToolContext) -> Call:
        command, confined = well_formed(args.command), self.settings.sandbox.confines
        if args.access == "host" and confined:
            if args.skill.lower() not in ("", NO_SKILL):
                raise InvalidInput(
                    "A skill's files, packages and secrets stay in the sandbox. Leave out "
                    "`skill`, or `access`."
                )
            place = await self.places.find(context, NO_SKILL)
            return Call(place, context, command, access="host")
        folder = await context.project_folder() or context.workspace
        packages = await asyncio.to_thread(lambda: tuple(dict.fromkeys(_named(command, folder))))
        lasting = bool(packages) or names_home(command)
        place = await self.places.find(context, args.skill, command, lasting)
        # With the sandbox off, every command really has the host.
        access = args.access if confined else "host"
        hosts, reveal = tuple(args.hosts), tuple(args.reveal)
        return Call(place, context, command, None, access, hosts, reveal, packages)


def _named(command: str, folder: Folder) -> Iterator[Package]:
    """The packages that its install lines would put in the skill's place."""
    own_project = _OWN_PROJECT.search(command) or (folder.root / "package.json").exists()
    own_environment = _OWN_ENVIRONMENT.search(command)
    for install in installers.installs_in(command):
        elsewhere = own_environment if install.manager == "pip" else install.local and own_project
        if elsewhere or install.own_index:
            continue
        for file in install.files:
            # One that isn't here is the skill's own, and so declared, or the job will say so.
            with suppress(AidaemonError):
                text = decode_text(folder.read(file, _MAX_REQUIREMENTS_BYTES))
                install.names.extend(installers.listed_in(text))
        yield from packages_of(install)
