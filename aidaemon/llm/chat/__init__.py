"""OpenAI's chat completions, which nearly every server speaks."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from aidaemon.config.providers import Server
from aidaemon.core.errors import RequestRejected
from aidaemon.llm.chat.assembly import Assembly
from aidaemon.llm.chat.body import Dialect, request_body
from aidaemon.llm.failures import Adapted
from aidaemon.llm.openai_client import OpenAIClient, explained
from aidaemon.llm.wire import Answer, Piece, Request


class ChatCompletions(OpenAIClient):
    def __init__(self) -> None:
        super().__init__()
        self._dialects: dict[str, Dialect] = {}

    async def stream(
        self, server: Server, model: str, request: Request
    ) -> AsyncGenerator[Piece | Answer]:
        dialect = self._dialects.get(model) or Dialect.of(server)
        body = request_body(request, server.name, model, server.max_answer_tokens, dialect)
        assembly = Assembly()
        try:
            with explained(server, model):
                chunks = self.chunks(server, "/chat/completions", body, assembly.end)
                async with aclosing(chunks):
                    async for chunk in chunks:
                        yield assembly.add(chunk)
                yield assembly.answer(server.name)
        except RequestRejected as error:
            if type(error) is RequestRejected and (adapted := dialect.after(str(error))) != dialect:
                self._dialects[model] = adapted
                raise Adapted(str(error)) from error
            raise
