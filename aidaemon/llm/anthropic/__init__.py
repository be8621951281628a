"""Anthropic's Messages API."""

import asyncio
import importlib
from collections.abc import AsyncGenerator, Set
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from aidaemon.config.providers import Server
from aidaemon.core.intake import read_json
from aidaemon.llm.anthropic.assembly import Assembly
from aidaemon.llm.anthropic.body import blamed, request_body
from aidaemon.llm.failures import Garbled
from aidaemon.llm.native import Native
from aidaemon.llm.native.draft import Failed
from aidaemon.llm.native.errors import from_event
from aidaemon.llm.openai_client import explained, http_options
from aidaemon.llm.wire import Answer, Piece, Request, encoded

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic

_MAX_PAUSES = 10


class Messages(Native[Assembly]):
    key = "anthropic"
    thinking_keys = ("thinking", "output_config")

    def __init__(self) -> None:
        super().__init__()
        self._client: AsyncAnthropic | None = None
        self._loading = asyncio.Lock()

    async def prepare(self, server: Server) -> None:
        await self._sdk(server)

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def begin(
        self, server: Server, model: str, request: Request, refused: Set[str]
    ) -> tuple[dict[str, Any], Assembly]:
        body, digest = request_body(server, model, request, refused)
        return body, Assembly(self.key, server.name, model, digest)

    def blamed(self, body: dict[str, Any], complaint: str) -> str:
        return blamed(body, complaint)

    async def send(
        self, server: Server, model: str, body: dict[str, Any], draft: Assembly
    ) -> AsyncGenerator[Piece | Answer]:
        client, asked = await self._sdk(server), body["messages"]
        with explained(server, model, sdk="anthropic"):
            for _ in range(_MAX_PAUSES):
                try:
                    async with aclosing(_events(client, body)) as events:
                        async for event in events:
                            yield draft.add(event)
                except Failed as error:
                    raise from_event(server, model, error.args[0]) from None
                if not (so_far := draft.resume()):
                    yield draft.answer()
                    return
                body = body | {"messages": [*asked, {"role": "assistant", "content": so_far}]}
            raise Garbled("the answer never ends")

    async def _sdk(self, server: Server) -> "AsyncAnthropic":
        async with self._loading:
            if self._client is None:
                await asyncio.to_thread(importlib.import_module, "anthropic")
                self._client = await asyncio.to_thread(_new_client, server)
        return self._client


async def _events(client: "AsyncAnthropic", body: dict[str, Any]) -> AsyncGenerator[Any]:
    import anthropic

    # Given objects, the SDK walks the whole history and builds a model of each event.
    stream = await client.post(
        "/v1/messages",
        content=encoded(body),
        cast_to=object,
        stream=True,
        stream_cls=anthropic.AsyncStream[object],
    )
    async with stream:
        if "json" in stream.response.headers.get("content-type", ""):
            # Some servers ignore `stream` and send the whole answer.
            yield read_json(await stream.response.aread())
            return
        try:
            async for event in stream:
                yield event
        except anthropic.APIStatusError as error:
            # The SDK raises an error event, under the status 200.
            said = error.body
            raise Failed(said.get("error", said) if isinstance(said, dict) else said) from None


def _new_client(server: Server) -> "AsyncAnthropic":
    import anthropic

    # Given a key and an address, it looks for neither in the environment or in its own files.
    client = anthropic.AsyncAnthropic(
        api_key=server.api_key or "none",
        base_url=server.base_url.removesuffix("/v1"),
        max_retries=0,
        timeout=anthropic.Timeout(server.settings.timeout_secs, connect=10),
        open_telemetry=False,
        http_client=anthropic.DefaultAioHttpClient(**http_options(server)),
    )
    # Headers it does take from the environment, whatever it is given.
    client._custom_headers = server.headers
    return client
