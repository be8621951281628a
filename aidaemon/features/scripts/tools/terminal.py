"""The tool that runs a shell command in the project, or else in the conversation's workspace."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from pydantic import Field

from aidaemon.core import installers
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.folder import Folder
from aidaemon.core.packages import Package, packages_of
from aidaemon.core.text import span, well_formed
from aidaemon.core.tools import Arguments, Question, ToolContext, ToolResult
from aidaemon.features.jobs import Ending, Keeper, Log
from aidaemon.features.scripts import paths
from aidaemon.features.scripts.call import Call, Reach
from aidaemon.features.scripts.finder import NO_SKILL
from aidaemon.features.scripts.notes import names_home
from aidaemon.features.scripts.runner import Ran
from aidaemon.features.scripts.tools.base import JobTool, NameList
from aidaemon.skills.mentions import secrets_named
from aidaemon.skills.project.paths import Paths

_PROGRAMS = re.compile(r"(?:\A|[;&|(\n])[ \t]*+([\w.+-]+)")
# A command that makes an environment of its own, or a Node project, installs into that.
_OWN_ENVIRONMENT = re.compile(r"\bvenv\b|\bvirtualenv\b|bin/activate")
_OWN_PROJECT = re.compile(r"\bcd\s|\bnpm\s+(init|create)\b|package\.json")
_MAX_REQUIREMENTS_BYTES = 100_000
# What models know these arguments as from other assistants.
_SYNONYMS = {
    "timeout": "timeout_secs",
    "timeout_seconds": "timeout_secs",
    "run_in_background": "background",
}
# One stream keeps the order. Models add & or nohup out of habit, so the job waits for those.
_IN_BACKGROUND = "exec 2>&1; trap wait EXIT; "
_FOR_A_SANDBOX = ("hosts", "access", "reveal")
_FIRST_CHARS = 4000
_REPORT_SECS = 10
_SERVERS = {
    "bubblewrap": "Your later commands here reach a server that it runs at localhost, with no "
    "`hosts`. The user's browser can't, unless it is started with access=host.",
    "landlock": "It can't listen on a port, since only Landlock confines it here. A server needs "
    "access=host.",
    "none": "A server that it runs is on the machine itself, and commands reach it with "
    "access=host.",
    "unconfined": "A server that it runs is on the machine itself, and any command reaches it.",
}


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
    timeout_secs: float = Field(0, ge=0, allow_inf_nan=False)
    background: bool = Field(False, description="For servers and long work. You hear when it ends")


@dataclass
class Terminal(JobTool[TerminalArguments]):
    keeper: Keeper

    name = "terminal"
    arguments = TerminalArguments

    def __post_init__(self) -> None:
        self._describe(no_sandbox=False)

    async def is_offered(self, context: ToolContext) -> bool:
        """Always, but in words that are true of this host, which isn't known at the start."""
        if (no_sandbox := await self.consent.sandbox.seems_absent()) != self._no_sandbox:
            self._describe(no_sandbox)
        return True

    def _describe(self, no_sandbox: bool) -> None:
        self._no_sandbox, sandbox = no_sandbox, self.settings.sandbox
        if self._confined:
            how, folder = "sandboxed and offline", "$SKILL_DIR, read-only"
            after = "The workspace and ~ last; /tmp and processes don't."
        else:
            how, folder = "with no sandbox and the whole network", "$SKILL_DIR"
            after = "The owner is asked. Files last; processes don't."
        own = f"It has its skill's folder ({folder}), packages and secrets. "
        self.description = (
            f"Run a shell command in the workspace, {how}, for up to {sandbox.timeout_secs:g} s, "
            f"or timeout_secs (at most {self._most_secs:g}). "
            f"{own if self.settings.skills.enabled else ''}{after} "
            "Its files reach the user only by send_file."
        )
        vars(self).pop("schema", None)

    @property
    def _confined(self) -> bool:
        return self.settings.sandbox.confines and not self._no_sandbox

    @property
    def parameters(self) -> dict[str, Any]:
        every, unused = super().parameters, () if self._confined else _FOR_A_SANDBOX
        kept = {name: one for name, one in every["properties"].items() if name not in unused}
        return every | {"properties": kept}

    def meant(self, given: Mapping[str, Any]) -> dict[str, Any]:
        given = super().meant(given)
        renamed = {name: own for name, own in _SYNONYMS.items() if own not in given}
        return {renamed.get(name, name): value for name, value in given.items()}

    async def approval(self, args: TerminalArguments, context: ToolContext) -> Question | None:
        # Refused this early, so that no owner is asked about a call that can't run.
        if args.background:
            await self.keeper.check(context)
        return await super().approval(args, context)

    async def run(self, args: TerminalArguments, context: ToolContext) -> ToolResult:
        call, repository = await self._call(args, context), await context.project_folder()
        cwd = (repository or context.workspace).root
        command = await asyncio.to_thread(paths.in_command, call.command, call.place, cwd)
        result = await (self._start if args.background else self._wait_for)(args, call, command)
        touched = tuple(Paths(repository.root).existing(call.command)) if repository else ()
        return replace(result, touched=touched)

    async def _wait_for(self, args: TerminalArguments, call: Call, command: str) -> ToolResult:
        async with self._keeping_the_turn(call):
            ran = await self._execute(args, call, command)
        outcome = ran.outcome
        parts = [outcome.stdout, outcome.stderr and f"[stderr]\n{outcome.stderr}", outcome.stopped]
        lines = [*filter(None, map(str.rstrip, parts)), f"[exit code {outcome.exit_code}]"]
        return ToolResult(
            "\n".join([*lines, *(f"[{note}]" for note in ran.notes)]),
            "ok" if outcome.worked else "error",
            untrusted=ran.untrusted,
        )

    async def _start(self, args: TerminalArguments, call: Call, command: str) -> ToolResult:
        async def work(log: Log) -> Ending:
            ran = await self._execute(args, call, command, log)
            log.mark = ran.untrusted
            return Ending(ran.outcome.exit_code, ran.outcome.stopped, ran.notes)

        if call.no_sandbox or not call.place.confined:
            backend = "unconfined"
        else:
            backend = "none" if call.leaves_sandbox else await self.consent.sandbox.backend()
        job, ending = await self.keeper.start(call.context, call.command, work)
        if ending:
            news = f"Job {job.id} is not running: it {job.state(job.started_at)}"
            notes = [*ending.notes, "No message about it will follow."]
        else:
            news = f"Job {job.id} is running in the background, for up to {span(call.seconds)}."
            later = "Don't wait or poll: you get a message when it ends. `job` reads or stops it."
            notes = [later, _SERVERS[backend]]
        lines = [news, job.tail(_FIRST_CHARS) or "[no output]", *(f"[{note}]" for note in notes)]
        failed = ending and job.status == "failed"
        return ToolResult("\n".join(lines), "error" if failed else "ok", untrusted=job.mark)

    async def _execute(
        self, args: TerminalArguments, call: Call, command: str, log: Log | None = None
    ) -> Ran:
        argv = [shutil.which("bash") or "/bin/sh", "-c", (_IN_BACKGROUND if log else "") + command]
        ran = await self.runner.run(call, argv, _PROGRAMS.findall(command)[:20], log)
        return replace(ran, notes=[*ran.notes, *self._advice(args, call, ran)])

    def _advice(self, args: TerminalArguments, call: Call, ran: Ran) -> Iterator[str]:
        outcome = ran.outcome
        missed = not outcome.worked or secrets_named(call.command)
        if missed and not (call.place.skill or args.skill) and len(call.context.in_use()) > 1:
            yield "It ran for no skill, since several are active. Name one in `skill`."
        if outcome.timed_out and call.background:
            yield f"A job lasts for its timeout_secs, and at most {span(self._life_secs)}."
        elif outcome.timed_out:
            yield (
                f"For more time, set timeout_secs, to at most {self._most_secs:g}. For a server "
                "or longer work, set background=true."
            )
        if outcome.left_behind:
            fix = "run it without detaching" if call.background else "set background=true"
            yield (
                "What it left running was killed when it ended, even with & or nohup. To keep a "
                f"server or long work going, {fix}."
            )

    @asynccontextmanager
    async def _keeping_the_turn(self, call: Call) -> AsyncIterator[None]:
        """A turn's own limit starts again with each report of progress."""
        turn_secs = self.settings.turns.timeout_secs

        async def report() -> None:
            for secs in count(0, pause := min(_REPORT_SECS, turn_secs / 3)):
                call.context.report(f"Running for {span(secs)}, of at most {span(call.seconds)}")
                await asyncio.sleep(pause)

        is_long = call.seconds > min(self.settings.sandbox.timeout_secs, turn_secs)
        reports = asyncio.create_task(report()) if is_long else None
        try:
            yield
        finally:
            if reports:
                reports.cancel()

    @property
    def _most_secs(self) -> float:
        return max(self.settings.sandbox.max_timeout_secs, self.settings.sandbox.timeout_secs)

    @property
    def _life_secs(self) -> float:
        return self.settings.sandbox.background_hours * 3600

    async def _call(self, args: TerminalArguments, context: ToolContext) -> Call:
        usual, most = (self._life_secs,) * 2 if args.background else (0, self._most_secs)
        seconds = min(args.timeout_secs or usual, most)
        call = await self.consent.on_this_host(await self._placed(args, context))
        return replace(call, seconds=seconds, background=args.background)

    async def _placed(self, args: TerminalArguments, context: ToolContext) -> Call:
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
