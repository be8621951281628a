"""The tool that reads a skill's files and runs its scripts."""

import asyncio
import json
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from pydantic import Field

from aidaemon.core.errors import AidaemonError, InvalidInput, NotFound
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import page, well_formed
from aidaemon.core.tools import Arguments, Question, ToolContext, ToolResult
from aidaemon.core.trace import Artifact, ToolOutcome
from aidaemon.engine.artifacts import MAX_BYTES, Artifacts
from aidaemon.engine.skills import UsableSkills
from aidaemon.features.scripts import paths
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.files import SkillFiles
from aidaemon.features.scripts.tools.base import JobTool, NameList
from aidaemon.skills.bundle import INTERPRETERS
from aidaemon.store import workspaces

_PAGE_CHARS = 40_000
_MAX_NAMED = 100
_MAX_SENT = 20
_REPLY_CHARS = 4000
_SCRATCH = re.compile(
    r"(^|/)(_?te?mp|scratch|cache|unpacked)([/_.-]|\d|$)"
    r"|[_.-]te?mp\.\w+$|~$|\.(te?mp|log|lock|pid|bak|part|swp|pyc|aux|toc|cache)$",
    re.IGNORECASE,
)


class FileArguments(Arguments):
    skill_id: str
    file_path: str = Field(description="Within the skill, such as scripts/run.py")
    args: list[str] = Field(default_factory=list)
    read: bool = Field(False, description="Show a script, don't run it")
    offset: int = 0
    hosts: NameList = Field(default_factory=list)
    reveal: NameList = Field(default_factory=list)
    send: bool = Field(True, description="false if its files are not for the user")
    final: bool = Field(False, description="If it works, its output is the reply")


@dataclass
class ReadExecuteSkillFile(JobTool[FileArguments]):
    name = "read_execute_skill_file"
    description = (
        "Read a skill's file, or run its script in the workspace. "
        "Files that a script makes are sent to the user."
    )
    arguments = FileArguments
    for_members = True
    # Each field is capped instead, so that the result stays JSON.
    max_result_chars = 1_000_000

    skills: UsableSkills
    files: SkillFiles
    artifacts: Artifacts
    redactor: Redactor

    def __post_init__(self) -> None:
        if self.settings.skills.scripts == "off":
            self.description = "Read a skill's text file. Scripts are turned off."

    def is_read_only(self, args: FileArguments) -> bool:
        return args.read or PurePath(args.file_path).suffix.lower() not in ("", *INTERPRETERS)

    async def approval(self, args: FileArguments, context: ToolContext) -> Question | None:
        try:
            return await super().approval(args, context)
        except AidaemonError:
            # `run` meets the same error, and gives it in this tool's own form.
            return None

    async def run(self, args: FileArguments, context: ToolContext) -> ToolResult:
        action = "read" if self.is_read_only(args) else "executed"
        try:
            if call := await self._call(args, context):
                return await self._execute(call, args)
            skill = await self.skills.for_model(context, args.skill_id)
            if args.args and not args.read and self.files.may_run(skill):
                raise InvalidInput(
                    "That is not a Python, shell or Node script, so run it with terminal."
                )
            text = await asyncio.to_thread(self.files.read, skill, args.file_path)
            return ToolResult(
                self._json("success", "read", content=page(text, args.offset, _PAGE_CHARS))
            )
        except AidaemonError as error:
            return ToolResult(self._json("error", action, stderr=str(error)), "error")

    def noted(self, text: str, note: str) -> str:
        result = json.loads(text)
        return json.dumps(result | {"notes": [*result.get("notes", ()), note]}, ensure_ascii=False)

    async def _call(self, args: FileArguments, context: ToolContext) -> Call | None:
        """None if the file is only to be read."""
        skill = await self.skills.for_model(context, args.skill_id)
        find = self.files.script
        script = None if args.read else await asyncio.to_thread(find, skill, args.file_path)
        if not script:
            return None
        if script.interpreter != "python" and not shutil.which(script.interpreter):
            raise NotFound(
                f"{script.path} needs {script.interpreter}, which is not on the daemon's PATH."
            )
        place = await self.places.of(context.actor, skill)
        command = well_formed(shlex.join([script.path, *args.args]))
        hosts, reveal = tuple(args.hosts), tuple(args.reveal)
        call = Call(place, context, command, script, hosts=hosts, reveal=reveal)
        return await self.consent.on_this_host(call)

    async def _execute(self, call: Call, args: FileArguments) -> ToolResult:
        skill = call.place.skill
        assert call.script and skill
        # Only the conversation's own folder is watched: a repository may be huge.
        workspace, interpreter = call.context.workspace, call.script.interpreter
        cwd = (await call.context.project_folder() or workspace).root

        def prepare() -> tuple[workspaces.Snapshot, list[str]]:
            given = (paths.in_argument(well_formed(word), call.place, cwd) for word in args.args)
            return workspaces.snapshot(workspace), list(given)

        before, given = await asyncio.to_thread(prepare)
        argv = [interpreter, str(call.script.file), *given]
        ran = await self.runner.run(call, argv, [interpreter])
        outcome = ran.outcome
        made = await asyncio.to_thread(workspaces.changed_since, before, workspace)
        sent, unsent = _to_send(made, wanted=args.send and outcome.worked)
        if call.context.home:
            sent = []  # A test keeps no copies.
        try:
            artifacts = await asyncio.to_thread(self.artifacts.keep, skill.id, workspace, sent)
        except AidaemonError as error:
            # The script has run, and the model needs its output all the same.
            artifacts, unsent = (), f"No file was sent to the user. {error}"
        text = self._json(
            "success" if outcome.worked else "error",
            "executed",
            stdout=outcome.stdout,
            stderr="\n".join(filter(None, [outcome.stderr, outcome.stopped])),
            exit_code=outcome.exit_code,
            generated_files=[well_formed(path) for path in made][:_MAX_NAMED],
            artifacts=list(map(Artifact.public, artifacts)),
            **({"notes": notes} if (notes := [*ran.notes, *filter(None, [unsent])]) else {}),
        )
        status: ToolOutcome = "ok" if outcome.worked else "error"
        # A warning is for the model to weigh, and a stranger's text must not pass for its own.
        is_plain = outcome.worked and not (notes or outcome.stderr.strip() or ran.untrusted)
        ends = args.final and is_plain and len(outcome.stdout) <= _REPLY_CHARS
        reply = self.redactor.known(well_formed(outcome.stdout)).strip() if ends else ""
        return ToolResult(text, status, untrusted=ran.untrusted, artifacts=artifacts, reply=reply)

    def _json(self, status: str, action: str, **fields: Any) -> str:
        texts = dict.fromkeys(("content", "stdout", "stderr"), "")
        empty: dict[str, Any] = texts | {"exit_code": None, "generated_files": [], "artifacts": []}
        # Before JSON's escapes could make a secret look different.
        clean = {key: self.redactor.known(fields[key]) for key in texts if key in fields}
        result = {"status": status, "action": action} | empty | fields | clean
        return json.dumps(result, ensure_ascii=False)


def _to_send(made: Mapping[str, int], wanted: bool) -> tuple[list[str], str]:
    """Those that go with the reply, and what to tell the model of the others."""
    results = [
        path for path, size in made.items() if size <= MAX_BYTES and not _SCRATCH.search(path)
    ]
    # So many are an unpacked document or a build, of which any twenty would be no use.
    sent = results if wanted and len(results) <= _MAX_SENT else []
    others = well_formed(", ".join([path for path in made if path not in sent][:_MAX_NAMED]))
    return sent, others and (
        f"Not sent to the user: {others}. Use send_file for any that they should have, of up to "
        f"{MAX_BYTES // 10**6} MB."
    )
