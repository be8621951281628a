"""Runs the model and its tools until there is an answer.

The caller stores each event before it asks for the next, and can resume from the stored steps.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from aidaemon.core.errors import ContextOverflow, RequestRejected
from aidaemon.core.events import (
    ApprovalNeeded,
    Finished,
    LoopEvent,
    ModelEvent,
    ModelReplied,
    Retrying,
    ToolFinished,
)
from aidaemon.core.marks import repeated
from aidaemon.core.messages import Message, total_size
from aidaemon.core.secrets import Redactor
from aidaemon.core.tools import ToolContext
from aidaemon.engine.agent.history import (
    MAX_CHARS,
    as_plain_text,
    fit,
    history_room,
    repaired,
    unanswered_calls,
)
from aidaemon.engine.agent.images import MAX_READ_IMAGES, illustrated
from aidaemon.engine.agent.prompt import Prompt
from aidaemon.engine.agent.toolbox import Progress, Toolbox
from aidaemon.llm.models import Models
from aidaemon.llm.wire import Request, short_id

_MAX_SHRINKS = 4
_MAX_FRUITLESS_CALLS = 3
_LEAST_ROOM = 1000
_DROPPED = "The provider refused our earlier messages, so the conversation starts afresh here."


@dataclass(frozen=True)
class Brief:
    """All that the model is told for one turn."""

    prompt: Prompt
    request: Message
    context: ToolContext
    summary: str = ""
    past: Sequence[Sequence[Message]] = ()
    steps: Sequence[Message] = ()
    progress: Progress = field(default_factory=Progress)
    model: str | None = None
    # Asked before each call to the model, since what tools did may call for other skills.
    revised: Callable[["Brief"], Awaitable["Brief"]] | None = None


class Agent:
    def __init__(self, models: Models, tools: Toolbox, redactor: Redactor, max_steps: int) -> None:
        self._models = models
        self._tools = tools
        self._redactor = redactor
        self._max_steps = max_steps

    async def run(self, brief: Brief) -> AsyncGenerator[LoopEvent]:
        steps = list(brief.steps)
        was_empty = False
        while True:
            for call in unanswered_calls(steps):
                context = self._context(brief, steps)
                async with aclosing(self._tools.use(call, context, brief.progress)) as events:
                    async for event in events:
                        yield event
                        if isinstance(event, ApprovalNeeded):
                            return
                        if isinstance(event, ToolFinished):
                            steps.append(event.message)
            if reason := self._limit_reached(steps):
                yield Finished(reason, "limit")
                return
            if brief.revised:
                brief = await brief.revised(brief)
            async with aclosing(self._ask(brief, steps)) as answer:
                async for part in answer:
                    if isinstance(part, ModelReplied):
                        reply = _with_unique_ids(part.message, steps)
                        part = replace(part, message=reply, mark=await _retold(reply, brief))
                    yield part
            if reply.tool_calls:
                steps.append(reply)
                was_empty = False
            elif reply.content:
                yield Finished(reply.content)
                return
            elif was_empty:
                yield Finished("The model gave an empty answer twice. Try again.", "failed")
                return
            else:
                was_empty = True
                yield Retrying("Asked again, because the answer was empty.")

    def _context(self, brief: Brief, steps: list[Message]) -> ToolContext:
        window = self._models.window_chars
        system = Message("system", brief.prompt.render(window))
        past = fit(brief.past, (), history_room(window))
        messages = [system, *past, brief.request, *steps]
        return replace(brief.context, messages=messages)

    def _limit_reached(self, steps: list[Message]) -> str | None:
        if _fruitless_calls(steps) >= _MAX_FRUITLESS_CALLS:
            return "I stopped, because I kept making the same tool call with the same result."
        if sum(step.role == "assistant" for step in steps) >= self._max_steps:
            return (
                f"I stopped at the limit of {self._max_steps} steps (turns.max_steps). "
                'Say "continue" to go on.'
            )
        return None

    async def _ask(self, brief: Brief, steps: list[Message]) -> AsyncGenerator[ModelEvent]:
        """A refused request is sent again smaller or plainer, so no history blocks a chat."""
        tools = await self._tools.schemas(brief.context.actor, brief.context.agent_tools)
        tools_size = len(str(tools))
        window, shrinks, plain, dropped = self._models.window_chars, 0, False, False
        while True:
            shown = steps
            if any(step.image_file for step in steps):
                # Images may be what made it too long. The last try has none.
                shown = await asyncio.to_thread(illustrated, steps, MAX_READ_IMAGES >> shrinks)
            messages = self._messages(brief, shown, window, tools_size, plain)
            request = Request("answer", messages, tools, model=brief.model)
            try:
                async with aclosing(self._models.stream(request)) as events:
                    async for event in events:
                        if isinstance(event, ModelReplied) and dropped:
                            event = replace(event, warning=_DROPPED, dropped_history=True)
                        yield event
                return
            except ContextOverflow:
                if (shrinks := shrinks + 1) > _MAX_SHRINKS:
                    raise
                window = min(window, total_size(messages) + tools_size) * 3 // 5
                yield Retrying("Sent less, because the request was too long for the model.")
            except RequestRejected as error:
                if not plain and any(message.tool_calls or message.extra for message in messages):
                    plain = True
                    yield Retrying(f"Sent the history as plain text, because {error}")
                elif brief.past or brief.summary:
                    brief, dropped = replace(brief, past=(), summary=""), True
                    yield Retrying(f"Left out the history, because {error}")
                else:
                    raise

    def _messages(
        self, brief: Brief, steps: list[Message], window: int, tools_size: int, plain: bool
    ) -> list[Message]:
        system = Message("system", self._redactor.known(brief.prompt.render(window)))
        # The summary is made from what anyone said, so it doesn't get the system's authority.
        summary = brief.summary and f"[Summary of the conversation so far]\n{brief.summary}"
        current = [brief.request, *steps]
        room = max(window - system.size - tools_size - len(summary), _LEAST_ROOM)
        room = min(room, total_size(current) + history_room(window))
        history = [Message("user", summary), *fit(brief.past, current, room)]
        return [system, *repaired(as_plain_text(history) if plain else history)]


async def _retold(reply: Message, brief: Brief) -> str:
    marked = [m for m in fit(brief.past, (), MAX_CHARS) if m.untrusted]
    return await asyncio.to_thread(repeated, reply.content, marked) if marked else ""


def _with_unique_ids(reply: Message, steps: list[Message]) -> Message:
    """Results, approvals and recovery all go by call id, and some servers send none."""
    used = {call.id for step in steps for call in step.tool_calls}
    calls = []
    for call in reply.tool_calls:
        if not call.id or call.id in used:
            call = replace(call, id=short_id(f"{len(used)}:{call.id}"))
        used.add(call.id)
        calls.append(call)
    return replace(reply, tool_calls=tuple(calls))


def _fruitless_calls(steps: list[Message]) -> int:
    """How many of the latest calls in a row repeated an earlier one and got the same result."""
    results = {step.tool_call_id: step.content for step in steps}
    seen, streak = set(), 0
    for call in (call for step in steps for call in step.tool_calls):
        outcome = (call.name, call.arguments, results.get(call.id))
        streak = streak + 1 if outcome in seen else 0
        seen.add(outcome)
    return streak
