"""OpenAI's Responses API, with nothing stored on the server."""

from collections.abc import AsyncGenerator, Set
from contextlib import aclosing
from typing import Any

from aidaemon.config.providers import Server
from aidaemon.llm.native import Native
from aidaemon.llm.native.draft import Failed
from aidaemon.llm.native.errors import from_event
from aidaemon.llm.openai_client import OpenAIClient, explained
from aidaemon.llm.responses.assembly import Assembly
from aidaemon.llm.responses.body import blamed, request_body
from aidaemon.llm.wire import Answer, Piece, Request


class Responses(Native[Assembly]):
    key = "responses"
    thinking_keys = ("reasoning",)

    def __init__(self) -> None:
        super().__init__()
        self._client = OpenAIClient()

    async def prepare(self, server: Server) -> None:
        await self._client.prepare(server)

    async def close(self) -> None:
        await self._client.close()

    def begin(
        self, server: Server, model: str, request: Request, refused: Set[str]
    ) -> tuple[dict[str, Any], Assembly]:
        return request_body(server, model, request, refused), Assembly(self.key, server.name, model)

    def blamed(self, body: dict[str, Any], complaint: str) -> str:
        return blamed(body, complaint)

    async def send(
        self, server: Server, model: str, body: dict[str, Any], draft: Assembly
    ) -> AsyncGenerator[Piece | Answer]:
        import openai

        with explained(server, model):
            try:
                async with aclosing(self._client.chunks(server, "/responses", body)) as events:
                    async for event in events:
                        yield draft.add(event)
            except Failed as error:
                raise from_event(server, model, error.args[0]) from None
            except openai.APIError as error:
                # The SDK raises an event that has an `error` as its plainest kind of error.
                if type(error) is not openai.APIError:
                    raise
                raise from_event(server, model, error.body) from None
            yield draft.answer()
