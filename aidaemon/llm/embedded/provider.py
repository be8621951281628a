"""Chat completions, arranged for a model that reads slowly and may be small."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from aidaemon.config.providers import Server
from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.chat import ChatCompletions
from aidaemon.llm.embedded import small
from aidaemon.llm.embedded.looking import call_after
from aidaemon.llm.wire import Answer, Piece, Request, Usage

_NO_CALLS = {"logit_bias": [["<tool_call>", False]]}


class EmbeddedChat(ChatCompletions):
    def stream(
        self, server: Server, model: str, request: Request
    ) -> AsyncGenerator[Piece | Answer]:
        if not (request.tools and request.lasting_chars):
            return super().stream(server, model, request)
        if server.small:
            return self._in_steps(server, model, request)
        return super().stream(server, model, _lasting_first(request))

    async def _in_steps(
        self, server: Server, model: str, request: Request
    ) -> AsyncGenerator[Piece | Answer]:
        """It chooses a tool with no system prompt before it, or else answers with no tools.

        Shown both at once, the small model calls some tool for nearly every message.
        """
        menu = small.menu(request)
        if call := menu.foregone() or call_after(request.messages):
            yield Piece("", 0, Usage(0))
            yield Answer(Message("assistant", "", (call,), provider=server.name))
            return
        if reply := small.results_as_reply(request.messages):
            yield Piece(reply, len(reply), Usage(0))
            yield Answer(Message("assistant", reply, provider=server.name))
            return
        spent = None
        calls: list[ToolCall] = []
        for part in menu.parts():
            choosing = replace(request, messages=menu.messages(part), tools=menu.schemas)
            before = spent
            async with aclosing(super().stream(server, model, choosing)) as events:
                async for event in events:
                    if isinstance(event, Answer):
                        calls += menu.real(event.message.tool_calls, part)
                        continue
                    piece = _adding(before, event)
                    spent = piece.usage or spent
                    yield replace(piece, text="")
                    if event.text.strip():
                        break  # It has begun to answer, without knowing the facts.
        if calls:
            yield Answer(Message("assistant", "", tuple(calls), provider=server.name))
            return
        extra = server.settings.extra_body | _NO_CALLS
        server = replace(server, settings=server.settings.model_copy(update={"extra_body": extra}))
        answering = replace(request, messages=small.as_question(request), tools=())
        last = answering.messages[-1]
        # The server goes on from an opening, and doesn't repeat it.
        opening = unsent = last.content if last.role == "assistant" else ""
        async with aclosing(super().stream(server, model, answering)) as events:
            async for event in events:
                if isinstance(event, Piece):
                    yield replace(_adding(spent, event), text=unsent + event.text)
                    unsent = ""
                else:
                    whole = replace(event.message, content=opening + event.message.content)
                    yield replace(event, message=whole)


def _lasting_first(request: Request) -> Request:
    """Chat templates put the tools after the system text, so a new fact would have them read again.

    What changes goes in front of the first user message instead. A second system message would
    not do: some templates refuse one, and others merge it into the first.
    """
    system, first, *rest = request.messages
    cut = request.lasting_chars
    if not (changing := system.content[cut:].strip()):
        return request
    first = replace(first, content=f"{changing}\n\n## Message\n{first.content}")
    return replace(request, messages=[replace(system, content=system.content[:cut]), first, *rest])


def _adding(spent: Usage | None, piece: Piece) -> Piece:
    if not (spent and (own := piece.usage)):
        return piece
    both = Usage(spent.prompt + own.prompt, spent.answer + own.answer, spent.cached + own.cached)
    return replace(piece, usage=both)
