"""Chat completions, arranged for a model that reads slowly and may be small."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from aidaemon.config.providers import Server
from aidaemon.core.messages import Message
from aidaemon.llm.chat import ChatCompletions
from aidaemon.llm.embedded import small
from aidaemon.llm.embedded.simple_tools import Menu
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
        if reply := small.results_as_reply(request.messages):
            yield Piece(reply, len(reply), Usage(0))
            yield Answer(Message("assistant", reply, provider=server.name))
            return
        spent = None
        text = small.possible_order(request.messages[-1])
        if text and (menu := Menu(request.tools, text)).has_tools:
            choosing = replace(request, messages=menu.messages(), tools=menu.schemas)
            async with aclosing(super().stream(server, model, choosing)) as events:
                async for event in events:
                    if isinstance(event, Piece):
                        spent = event.usage
                        yield replace(event, text="")
                        if event.text.strip():
                            break  # It has begun to answer, without knowing the facts.
                    elif calls := menu.real(event.message.tool_calls):
                        yield replace(event, message=replace(event.message, tool_calls=calls))
                        return
        extra = server.settings.extra_body | _NO_CALLS
        server = replace(server, settings=server.settings.model_copy(update={"extra_body": extra}))
        answering = replace(request, messages=small.as_question(request), tools=())
        async with aclosing(super().stream(server, model, answering)) as events:
            async for event in events:
                yield _adding(spent, event) if isinstance(event, Piece) else event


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
