"""The tool that reads a skill's files and runs its scripts."""

import asyncio
import json
from pathlib import PurePath
from typing import Any

from pydantic import Field

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import page, well_formed
from aidaemon.core.tools import Arguments, Question, Tool, ToolContext, ToolResult
from aidaemon.core.trace import Artifact
from aidaemon.operations.scripts import Script, Scripts
from aidaemon.operations.skills import SkillOperations
from aidaemon.skills.bundle import INTERPRETERS
from aidaemon.skills.skill import Skill
from aidaemon.store import workspaces
from aidaemon.store.artifacts import MAX_BYTES, Artifacts

_MAX_ARTIFACTS = 20
_MAX_NAMED = 100
_PAGE_CHARS = 40_000


class FileArguments(Arguments):
    skill_id: str
    file_path: str = Field(description="Within the skill, such as scripts/run.py")
    args: list[str] = Field(default_factory=list)
    read: bool = Field(False, description="Show a script's source instead of running it")
    offset: int = 0


class ReadExecuteSkillFile(Tool[FileArguments]):
    name = "read_execute_skill_file"
    description = (
        "Read a skill's file, or run its script in the workspace. "
        "Files that a script makes are sent to the user."
    )
    arguments = FileArguments
    for_members = True
    # Each field is capped instead, so that the result stays JSON.
    max_result_chars = 1_000_000

    def __init__(
        self, skills: SkillOperations, scripts: Scripts, artifacts: Artifacts, redactor: Redactor
    ) -> None:
        self._skills = skills
        self._scripts = scripts
        self._artifacts = artifacts
        self._redactor = redactor
        if scripts.mode == "off":
            self.description = "Read a skill's text file. Scripts are turned off."

    def is_read_only(self, args: FileArguments) -> bool:
        return args.read or PurePath(args.file_path).suffix.lower() not in ("", *INTERPRETERS)

    async def approval(self, args: FileArguments, context: ToolContext) -> Question | None:
        try:
            _, script = await self._find(args, context)
            return await self._scripts.question(script, args.args, context) if script else None
        except AidaemonError:
            # `run` meets the same error, and gives it in this tool's own form.
            return None

    async def run(self, args: FileArguments, context: ToolContext) -> ToolResult:
        action = "read" if self.is_read_only(args) else "executed"
        try:
            skill, script = await self._find(args, context)
            if script:
                return await self._execute(script, args, context)
            if args.args and not args.read and self._scripts.mode_of(skill) != "off":
                raise InvalidInput(
                    "That is not a Python, shell or Node script, so it can't be run."
                )
            text = await asyncio.to_thread(self._scripts.read, skill, args.file_path)
            return ToolResult(
                self._json("success", "read", content=page(text, args.offset, _PAGE_CHARS))
            )
        except AidaemonError as error:
            return ToolResult(self._json("error", action, stderr=str(error)), "error")

    async def _find(self, args: FileArguments, context: ToolContext) -> tuple[Skill, Script | None]:
        skill = await self._skills.for_model(context, args.skill_id)
        if args.read:
            return skill, None
        find = self._scripts.find
        return skill, await asyncio.to_thread(find, context.actor, skill, args.file_path)

    async def _execute(
        self, script: Script, args: FileArguments, context: ToolContext
    ) -> ToolResult:
        # Only the conversation's own folder is watched: a repository may be huge.
        workspace = context.workspace
        before = await asyncio.to_thread(workspaces.snapshot, workspace)
        given = [well_formed(argument) for argument in args.args]
        outcome = await self._scripts.run(script, given, context)
        made = await asyncio.to_thread(workspaces.changed_since, before, workspace)
        sendable = [path for path, size in made.items() if size <= MAX_BYTES][:_MAX_ARTIFACTS]
        artifacts = await asyncio.to_thread(
            self._artifacts.keep, script.skill.id, workspace, sendable
        )
        text = self._json(
            "success" if outcome.worked else "error",
            "executed",
            stdout=outcome.stdout,
            stderr="\n".join(
                filter(None, [outcome.stderr, outcome.stopped, _unsent(made, sendable)])
            ),
            exit_code=outcome.exit_code,
            generated_files=[well_formed(path) for path in made][:_MAX_NAMED],
            artifacts=list(map(Artifact.public, artifacts)),
        )
        untrusted = "script" if script.needs.network else ""
        return ToolResult(
            text, "ok" if outcome.worked else "error", untrusted=untrusted, artifacts=artifacts
        )

    def _json(self, status: str, action: str, **fields: Any) -> str:
        texts = dict.fromkeys(("content", "stdout", "stderr"), "")
        empty: dict[str, Any] = texts | {"exit_code": None, "generated_files": [], "artifacts": []}
        # Before JSON's escapes could make a secret look different.
        clean = {key: self._redactor.known(fields[key]) for key in texts if key in fields}
        result = {"status": status, "action": action} | empty | fields | clean
        return json.dumps(result, ensure_ascii=False)


def _unsent(made: dict[str, int], sent: list[str]) -> str:
    names = well_formed(", ".join([path for path in made if path not in sent][:_MAX_NAMED]))
    limit = f"{_MAX_ARTIFACTS} files a run, of {MAX_BYTES // 10**6} MB each"
    return names and f"Not sent to the user, since the limit is {limit}: {names}"
