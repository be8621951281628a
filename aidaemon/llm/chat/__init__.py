"""OpenAI's chat completions, which nearly every server speaks."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from aidaemon.config.providers import Server
from aidaemon.core.errors import ContextOverflow, RequestRejected
from aidaemon.llm.chat.assembly import Assembly
from aidaemon.llm.chat.body import request_body
from aidaemon.llm.chat.dialect import Dialect
from aidaemon.llm.failures import Adapted, BadCall, Mistaken
from aidaemon.llm.openai_client import OpenAIClient, explained
from aidaemon.llm.truncation import OLLAMA_FIX, lost_messages
from aidaemon.llm.wire import Answer, Piece, Request

log = logging.getLogger(__name__)


class ChatCompletions(OpenAIClient):
    def __init__(self) -> None:
        super().__init__()
        self._dialects: dict[str, Dialect] = {}

    async def stream(
        self, server: Server, model: str, request: Request
    ) -> AsyncGenerator[Piece | Answer]:
        dialect = self._dialects.setdefault(model, Dialect.of(server, model))
        body = request_body(request, server, model, dialect)
        assembly, by_ollama, usage = Assembly(), False, None
        try:
            with explained(server, model):
                chunks = self.chunks(server, "/chat/completions", body, assembly.end)
                async with aclosing(chunks):
                    async for chunk in chunks:
                        piece = assembly.add(chunk)
                        by_ollama = by_ollama or chunk.get("system_fingerprint") == "fp_ollama"
                        if by_ollama and server.api == "chat" and not server.settings.api:
                            raise Mistaken(replace(server, api="ollama"))
                        usage = piece.usage
                        yield piece
                answer = assembly.answer(server.name)
        except BadCall as error:
            if "got null" in str(error):
                self._dialects[model] = replace(self._dialects[model], nullable=True)
            raise
        except RequestRejected as error:
            if type(error) is RequestRejected:
                self._adapt(server, model, request, dialect, error)
            raise
        finally:
            # Also if the call is given up, as a hurried one is when the model thinks too long.
            if assembly.reasoned:
                self._dialects[model] = replace(self._dialects[model], reasons=True)
        if by_ollama and usage and lost_messages(usage.prompt, request):
            raise ContextOverflow(
                f"Ollama read only {usage.prompt:,} tokens of the prompt, and its /v1 has no way "
                f"to ask for a larger context. Let {server.name} serve /api too, with no "
                f"{server.section}.api set, or {OLLAMA_FIX}."
            )
        yield replace(answer, unguarded=by_ollama or server.name == "ollama")

    def _adapt(
        self, server: Server, model: str, request: Request, tried: Dialect, error: RequestRejected
    ) -> None:
        adapted = tried.after(str(error), server, request)
        if adapted != tried:
            effort = server.settings.reasoning_effort
            if not request.hurried and effort == tried.effort(server, request) != adapted.effort(
                server, request
            ):
                log.warning("%s goes without %s.reasoning_effort: %s", model, server.section, error)
            self._dialects[model] = adapted
            raise Adapted(str(error)) from error
        if request.hurried:
            # It is refused without them too, so they were not the cause.
            self._dialects[model] = replace(tried, suspected_efforts=frozenset())
        if "tools with reasoning" in str(error):
            raise RequestRejected(f'{error} Set {server.section}.api to "responses".') from error
