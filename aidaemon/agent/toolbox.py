"""Takes a model's tool call through checks and approval to a result. No failure escapes."""

import logging
from collections.abc import AsyncGenerator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel, ValidationError

from aidaemon.core.clock import Stopwatch
from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.events import ApprovalNeeded, ToolFinished, ToolStarted
from aidaemon.core.messages import ToolCall
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import clip, did_you_mean, one_line, well_formed
from aidaemon.core.tools import Tool, ToolContext, ToolResult
from aidaemon.core.validation import explain

log = logging.getLogger(__name__)

_DENIED = ToolResult("The owner said no, so this was not done. Don't try another way.", "denied")
_UNKNOWN = ToolResult(
    "The daemon was interrupted while this ran, so it may or may not have taken effect. "
    "Check before you do it again.",
    "unknown",
)


@dataclass(frozen=True)
class Progress:
    """What happened to a turn's calls before it was resumed."""

    started_call: str | None = None
    # By call id and the text that the owner was shown: an answer covers nothing else.
    decisions: Mapping[tuple[str, str], bool] = field(default_factory=dict)


class Toolbox:
    def __init__(self, tools: Iterable[Tool[Any]], redactor: Redactor) -> None:
        self._tools: dict[str, Tool[Any]] = {}
        self._redactor = redactor
        for tool in tools:
            self.add(tool)

    def add(self, tool: Tool[Any]) -> None:
        if tool.name in self._tools:
            raise ValueError(f"There is a tool called {tool.name} already. Choose another name.")
        self._tools[tool.name] = tool

    def schemas(self, actor: Actor) -> list[dict[str, Any]]:
        return [tool.schema for tool in self._allowed(actor).values()]

    async def use(
        self, call: ToolCall, context: ToolContext, progress: Progress
    ) -> AsyncGenerator[ToolStarted | ToolFinished | ApprovalNeeded]:
        stopwatch = Stopwatch()
        try:
            tool, args = self._resolve(call, context.actor)
            if call.id == progress.started_call and not tool.is_read_only(args):
                yield ToolFinished(call, _UNKNOWN)
                return
            if question := await tool.approval(args, context):
                question = self._redactor.known(question)
                approved = progress.decisions.get((call.id, question))
                if not approved:
                    unasked = approved is None
                    yield ApprovalNeeded(call, question) if unasked else ToolFinished(call, _DENIED)
                    return
            yield ToolStarted(call)
            result = await tool.run(args, context)
            text = clip(self._redactor.known(well_formed(result.text)), tool.max_result_chars)
            result = replace(result, text=text)
        except AidaemonError as error:
            result = self._error(str(error))
        except Exception as error:  # A tool can be anybody's code; the turn goes on without it.
            log.exception("The tool %s failed", call.name)
            result = self._error(f"{type(error).__name__}: {error}")
        yield ToolFinished(call, result, stopwatch.ms)

    def _allowed(self, actor: Actor) -> dict[str, Tool[Any]]:
        return {name: t for name, t in self._tools.items() if actor.is_owner or t.for_members}

    def _resolve(self, call: ToolCall, actor: Actor) -> tuple[Tool[Any], BaseModel]:
        allowed = self._allowed(actor)
        if call.name not in allowed:
            hint = did_you_mean(call.name, allowed)
            raise InvalidInput(f'There is no tool "{one_line(call.name, 80)}" for this user.{hint}')
        tool, given = allowed[call.name], call.parsed_arguments()
        if given is None:
            raise InvalidInput("The arguments are not a JSON object. Call the tool again.")
        try:
            # Many models send null for an argument that they mean to leave out.
            return tool, tool.arguments.model_validate(
                {name: value for name, value in given.items() if value is not None}
            )
        except ValidationError as error:
            raise InvalidInput(f"Wrong arguments: {explain(error)}") from None

    def _error(self, message: str) -> ToolResult:
        text = self._redactor.anything(well_formed(message))
        return ToolResult(f"Error: {clip(text, 4000)}", "error")
