"""The contract between the model's loop and a tool."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict

from aidaemon.core.folder import Folder
from aidaemon.core.marks import FileMarks, inherited
from aidaemon.core.messages import Message
from aidaemon.core.people import Actor, Grant
from aidaemon.core.repository import Repository
from aidaemon.core.trace import Artifact, SkillChoice, ToolOutcome


class Arguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True)
class ToolContext:
    actor: Actor
    conversation_id: int
    workspace: Folder
    # Nobody is waiting, as when a schedule sent the message.
    unattended: bool = False
    active_skills: frozenset[str] = frozenset()
    # Gives the ids of those that are active now, with any that the model has loaded since.
    in_use: Callable[[], Sequence[str]] = tuple
    # In place of the lasting HOME of each skill, for a trial that must leave nothing behind.
    home: Path | None = None
    # The keys of the owner's standing grants.
    granted: frozenset[str] = frozenset()
    blocked_skills: Sequence[str] = ()
    # What the model has before it: the system prompt, the history and this turn so far.
    messages: Sequence[Message] = ()
    agent: str = ""
    # Globs for the names of the agent's tools. None stands for all.
    agent_tools: Sequence[str] | None = None
    # The ids of the skills that the task, or the conversation, has used.
    used_skills: frozenset[str] = frozenset()
    # In a project, gives its folder as it is now. `workspace` stays the conversation's own.
    repository: Callable[[], Repository] | None = None
    turn_id: str = ""
    # The same when a turn resumes, and unique within it.
    call_id: str = ""
    # The questions about this call to which the owner has said yes.
    agreed: frozenset[str] = frozenset()
    # All of the turn's answers, by call id and question. Its children's are among them.
    decisions: Mapping[tuple[str, str], bool] = field(default_factory=dict)
    # Shows whoever is waiting how a slow call is getting on, in one line.
    report: Callable[[str], None] = lambda line: None
    # The latest message, without what it quotes. For a schedule, its prompt.
    said: str = ""
    # The id of the turn that has that message. For a child, it is the one at the root.
    said_in: str = ""
    # What the turn inherits from its summary and from earlier replies.
    inherited_mark: str = ""
    # None in a trial, whose files are thrown away.
    files: FileMarks | None = None

    async def project_folder(self) -> Repository | None:
        return await asyncio.to_thread(self.repository) if self.repository else None

    @property
    def untrusted_sources(self) -> set[str]:
        """Where the strangers' text in the conversation came from. Empty if there is none."""
        return {self.inherited_mark, *(message.untrusted for message in self.messages)} - {""}

    async def mark_of(self, path: Path) -> str:
        """That of a file, or of those in a folder."""
        return inherited((await self.files.under(path)).values()) if self.files else ""

    async def mark_file(self, path: Path, kept: str = "") -> None:
        """After the model wrote to it. `kept` is the mark of what is left of its former text."""
        if self.files:
            await self.files.put({path: inherited([kept, *self.untrusted_sources])})


@dataclass(frozen=True)
class Question:
    """What an owner must agree to before a call runs. It isn't asked if its grants stand."""

    text: str
    grants: tuple[Grant, ...] = ()
    # What would settle it for one job that runs alone, such as a schedule, even after a stranger's
    # text. Only that job's origin offers them. Each label completes "It may ...".
    needs: tuple[Grant, ...] = ()

    def is_settled_by(self, granted: frozenset[str]) -> bool:
        return any(ways and {g.key for g in ways} <= granted for ways in (self.grants, self.needs))


@dataclass(frozen=True)
class ToolResult:
    text: str
    outcome: ToolOutcome = "ok"
    loaded_skill: SkillChoice | None = None
    # Set when a stranger wrote the text, to where it came from, such as "web".
    untrusted: str = ""
    artifacts: tuple[Artifact, ...] = ()
    # The project's files that it was about.
    touched: tuple[str, ...] = ()
    # The path of an image for the model to see. It must not change, nor go, during the turn.
    image_file: str = ""
    # Ends the turn with this answer, which saves the model call that would only repeat it.
    reply: str = ""


class Tool(ABC, Generic[A]):
    """Raise an AidaemonError from any method to tell the model what went wrong."""

    name: str
    description: str
    arguments: type[A]
    for_members = False
    # Only an agent that lists its tools can have it.
    opt_in = False
    # A call may run again after a crash left its outcome unknown. Override `is_read_only` if that
    # depends on its arguments.
    read_only = False
    # Its work is done by a child turn, which has a journal and a time limit of its own. So a call
    # can be made again, its time doesn't count, and several in a row run side by side.
    runs_turns = False
    max_result_chars = 32_000
    # For a tool with an `action`: the other arguments that each action reads.
    action_arguments: Mapping[str, Sequence[str]] = MappingProxyType({})

    async def is_offered(self, context: ToolContext) -> bool:
        """Whether it is of any use here. Each change of the answer costs the cached prompt."""
        return True

    def meant(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Many models send null for an argument that they mean to leave out."""
        return {name: value for name, value in given.items() if value is not None}

    def is_read_only(self, args: A) -> bool:
        return self.read_only or self.runs_turns

    def is_lasting(self, args: A) -> bool:
        """Whether it changes what later turns are told, which a stranger's text must not do."""
        return False

    def is_dictated(self, args: A, said: str) -> bool:
        """Whether all that would last is in the user's words, so that no stranger had a say."""
        return False

    async def approval(self, args: A, context: ToolContext) -> Question | None:
        return None

    @abstractmethod
    async def run(self, args: A, context: ToolContext) -> ToolResult: ...

    def noted(self, text: str, note: str) -> str:
        """A result's text with a remark of ours. A tool whose result has a form keeps to that."""
        return with_note(text, note)

    @property
    def parameters(self) -> dict[str, Any]:
        return parameters_of(self.arguments)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


class ToolSource(Protocol):
    """Tools that come and go while the daemon runs."""

    async def tools(self) -> Sequence[Tool[Any]]:
        """Called before every model call, so it is quick and never raises."""


def parameters_of(arguments: type[BaseModel]) -> dict[str, Any]:
    return _lean(_json_schema(arguments))


def with_note(text: str, note: str) -> str:
    return f"{text}\n\n[{note}]"


@cache
def _json_schema(arguments: type[BaseModel]) -> dict[str, Any]:
    return arguments.model_json_schema()


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop what costs tokens in every request, and the nullable unions that Gemini rejects."""
    lean = {key: value for key, value in schema.items() if key not in ("title", "default")}
    options = [option for option in lean.get("anyOf", ()) if option.get("type") != "null"]
    if len(options) == 1:
        del lean["anyOf"]
        lean |= options[0]
    if "properties" in lean:
        lean["properties"] = {name: _lean(field) for name, field in lean["properties"].items()}
    return lean
