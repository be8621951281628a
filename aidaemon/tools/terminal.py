"""The tool that runs a shell command in the project, or else in the conversation's workspace."""

import re
import shutil
from typing import Literal

from pydantic import Field

from aidaemon.core.people import Grant
from aidaemon.core.repository import UNGUARDED
from aidaemon.core.text import fenced, well_formed
from aidaemon.core.tools import Arguments, Question, Tool, ToolContext, ToolResult
from aidaemon.projects.paths import Paths
from aidaemon.sandbox.job import Job
from aidaemon.sandbox.runner import Sandbox

# One program and plain words: nothing in which the shell could run a second.
_SINGLE_PROGRAM = re.compile(
    r"""\s*([\w.+-]+)(?:[ \t](?:[\w \t@%+=:,./?~*-]|'[^']*'|"[^"$`\\]*")*+)?\s*"""
)
_PROGRAMS = re.compile(r"(?:\A|[;&|(\n])\s*([\w.+-]+)")
# To allow one of these is to allow every program.
_RUNS_OTHERS = re.compile(
    r"(ba|da|z|k|fi|c|tc)?sh|(python|perl|ruby|php|lua)[\d.]*|node|deno|bun|[gm]?awk|sed|find"
    r"|env|xargs|sudo|doas|su|nohup|nice|time|timeout|watch|exec|eval|command|source|\.|busybox"
)
_REACH = {"network": "with network access", "host": "on the host, outside the sandbox"}


class TerminalArguments(Arguments):
    command: str = Field(min_length=1, max_length=100_000)
    access: Literal["sandbox", "network", "host"] = Field(
        "sandbox", description="network and host ask the owner first"
    )


class Terminal(Tool[TerminalArguments]):
    name = "terminal"
    description = "Run a shell command in the workspace. By default it is sandboxed and offline."
    arguments = TerminalArguments

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def approval(self, args: TerminalArguments, context: ToolContext) -> Question | None:
        access = await self._access(args)
        if repository := await context.project_folder():
            weakness = "" if access == "host" else await self._sandbox.weakness(repository)
            if weakness or access == "host":
                # With no "always": each such command could plant what runs outside the sandbox.
                where = _REACH.get(access, "in the project")
                warning = f"{UNGUARDED} {weakness}".strip()
                return Question(f"Run this {where}? {warning}\n\n{fenced(args.command)}")
        if access == "sandbox":
            return None
        text = f"Run this {_REACH[access]}?\n\n{fenced(args.command)}"
        single = _SINGLE_PROGRAM.fullmatch(args.command)
        # A standing grant is for the owner's own requests, not for what a web page asks.
        own = context.actor.is_owner and context.untrusted_sources <= {self.name}
        if own and single and not _RUNS_OTHERS.fullmatch(single[1]):
            label = f"{single[1]} {_REACH[access]}, with any arguments"
            return Question(text, Grant(f"terminal:{access}:{single[1]}", label))
        return Question(text)

    async def run(self, args: TerminalArguments, context: ToolContext) -> ToolResult:
        command, access = well_formed(args.command), await self._access(args)
        job = Job(
            argv=[shutil.which("bash") or "/bin/sh", "-c", command],
            workspace=context.workspace.root,
            programs=_PROGRAMS.findall(command)[:20],
            network=access != "sandbox",
            on_host=access == "host",
        )
        if repository := await context.project_folder():
            job = job.moved_into(repository)
        outcome = await self._sandbox.run(job)
        touched = tuple(Paths(repository.root).existing(command)) if repository else ()
        parts = [outcome.stdout, outcome.stderr and f"[stderr]\n{outcome.stderr}", outcome.stopped]
        text = "\n".join(
            [*filter(None, map(str.rstrip, parts)), f"[exit code {outcome.exit_code}]"]
        )
        untrusted = self.name if job.network else ""
        return ToolResult(
            text, "ok" if outcome.worked else "error", untrusted=untrusted, touched=touched
        )

    async def _access(self, args: TerminalArguments) -> str:
        """What the command will really have: with the sandbox off, that is the host."""
        if args.access != "host" and await self._sandbox.backend() == "none":
            return "host"
        return args.access
