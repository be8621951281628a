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
from aidaemon.core.tools import ToolContext, ToolResult
from aidaemon.engine.agent.history import (
    MAX_CHARS,
    as_plain_text,
    fit,
    history_room,
    latest,
    repaired,
    unanswered_calls,
)
from aidaemon.engine.agent.images import illustrated
from aidaemon.engine.agent.prompt import Prompt
from aidaemon.engine.agent.toolbox import Progress, Toolbox
from aidaemon.llm.models import Models
from aidaemon.llm.wire import Request, short_id

_MAX_SHRINKS = 4
_MAX_FRUITLESS_CALLS = 3
_MAX_CUT_CALLS = 2
_LEAST_ROOM = 1000
_CUT = ToolResult(
    "Error: this call was not run, because your answer was cut off in it, most likely at the limit "
    "on its length. Do the work in several much smaller calls.",
    "error",
)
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
    # Also asked then. What it gives ends the run.
    halt: Callable[[], Awaitable[Finished | ApprovalNeeded | None]] | None = None
    # If a model wrote the request: what that one had before it. Tools judge by this instead.
    behind: Sequence[Message] = ()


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
            while calls := unanswered_calls(steps):
                if calls[0].cut:
                    yield (refused := ToolFinished(calls[0], _CUT))
                    steps.append(refused.message)
                    continue
                context = self._context(brief, steps)
                async with aclosing(self._tools.use_next(calls, context, brief.progress)) as events:
                    async for event in events:
                        yield event
                        if isinstance(event, ApprovalNeeded):
                            return
                        if isinstance(event, ToolFinished):
                            steps.append(event.message)
                            # Beside other calls, the model has their results to report too.
                            if event.result.reply and len(steps[-2].tool_calls) == 1:
                                yield Finished(event.result.reply)
                                return
            if reason := self._limit_reached(steps):
                yield Finished(reason, "limit")
                return
            if brief.halt and (outcome := await brief.halt()):
                yield outcome
                return
            if brief.revised:
                brief = await brief.revised(brief)
            async with aclosing(self._ask(brief, steps)) as answer:
                async for part in answer:
                    if isinstance(part, ModelReplied):
                        reply, cut = _checked(part, steps), part.cut
                        part = replace(part, message=reply, mark=await _retold(reply, brief))
                    yield part
            if reply.tool_calls:
                steps.append(reply)
                was_empty = False
            elif reply.content or (was_empty and brief.context.unattended and not cut):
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
        messages = [system, *(brief.behind or [*past, brief.request]), *steps]
        return replace(brief.context, messages=messages)

    def _limit_reached(self, steps: list[Message]) -> str | None:
        if _fruitless_calls(steps) >= _MAX_FRUITLESS_CALLS:
            return "I stopped, because I kept making the same tool call with the same result."
        last_calls = [step.tool_calls[-1] for step in steps if step.tool_calls]
        if sum(call.cut for call in last_calls[-_MAX_CUT_CALLS:]) == _MAX_CUT_CALLS:
            return (
                "I stopped, because my tool calls kept being cut off before their end. Ask for "
                f"less at once, or raise {self._models.server.section}.max_output_tokens."
            )
        if sum(step.role == "assistant" for step in steps) >= self._max_steps:
            return (
                f"I stopped at the limit of {self._max_steps} steps (turns.max_steps). "
                'Say "continue" to go on.'
            )
        return None

    async def _ask(self, brief: Brief, steps: list[Message]) -> AsyncGenerator[ModelEvent]:
        """A refused request is sent again smaller or plainer, so no history blocks a chat."""
        tools = await self._tools.offered(brief.context)
        tools_size = len(str(tools))
        window, shrinks, plain, dropped = self._models.window_chars, 0, False, False
        while True:
            lasting, rest = map(self._redactor.known, brief.prompt.parts(window))
            system = Message("system", lasting + rest)
            history = _history(brief, steps, window, window - system.size - tools_size)
            if any(message.image_files for message in history):
                history = await asyncio.to_thread(illustrated, history, shrinks)
            messages = [system, *repaired(as_plain_text(history) if plain else history)]
            request = Request(
                "answer", messages, tools, model=brief.model, lasting_chars=len(lasting)
            )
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


def _history(brief: Brief, steps: list[Message], window: int, room: int) -> list[Message]:
    # The summary is made from what anyone said, so it doesn't get the system's authority.
    summary = brief.summary and f"[Summary of the conversation so far]\n{brief.summary}"
    current, room = [brief.request, *steps], max(room - len(summary), _LEAST_ROOM)
    # Some is held back for this turn, so that its steps seldom push an earlier one out.
    past = latest(brief.past, min(history_room(window), room * 4 // 5))
    room = min(room, total_size(current) + history_room(window))
    return [Message("user", summary), *fit(past, current, room)]


async def _retold(reply: Message, brief: Brief) -> str:
    if not any(message.untrusted for turn in brief.past for message in turn):
        return ""
    marked = [m for m in fit(brief.past, (), MAX_CHARS) if m.untrusted]
    return await asyncio.to_thread(repeated, reply.content, marked) if marked else ""


def _checked(replied: ModelReplied, steps: list[Message]) -> Message:
    used = {call.id for step in steps for call in step.tool_calls}
    calls = []
    for call in replied.message.tool_calls:
        # Results, approvals and recovery all go by call id, and some servers send none.
        if not call.id or call.id in used:
            call = replace(call, id=short_id(f"{len(used)}:{call.id}"))
        used.add(call.id)
        calls.append(call)
    if calls and replied.cut:
        calls[-1] = replace(calls[-1], cut=True)
    return replace(replied.message, tool_calls=tuple(calls))


def _fruitless_calls(steps: list[Message]) -> int:
    """How many of the latest calls in a row repeated an earlier one and got the same result."""
    results = {step.tool_call_id: step.content for step in steps}
    seen: set[tuple[str, str, str | None]] = set()
    streak = 0
    for step in steps:
        # Those of one answer were made before any had a result, as when delegates take a vote.
        outcomes = [(call.name, call.arguments, results.get(call.id)) for call in step.tool_calls]
        for outcome in outcomes:
            streak = streak + 1 if outcome in seen else 0
        seen.update(outcomes)
    return streak
