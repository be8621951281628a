"""OpenAI's SDK, for any server that takes after its API: streams, embeddings and speech."""

import asyncio
import importlib
import math
import re
from array import array
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from typing import TYPE_CHECKING, Any

from aidaemon.config.providers import MAX_CALLS, Server
from aidaemon.core.errors import ModelError
from aidaemon.core.intake import MAX_LISTED_VALUES, Excessive, bound_response, read_json
from aidaemon.core.text import one_line
from aidaemon.llm.failures import Garbled, Transient, from_body, from_status
from aidaemon.llm.wire import encoded

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_DONE = re.compile(rb"[\r\n]data: ?\[DONE\]")
# A person's next message then needs no new handshake. Load balancers tend to wait a minute.
_KEEP_ALIVE_SECS = 50


class OpenAIClient:
    def __init__(self) -> None:
        self._client: AsyncOpenAI | None = None
        self._loading = asyncio.Lock()

    async def prepare(self, server: Server) -> None:
        await self._sdk(server)

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def chunks(
        self,
        server: Server,
        path: str,
        body: dict[str, Any],
        on_done: Callable[[], None] | None = None,
    ) -> AsyncGenerator[Any]:
        """The events of a streamed answer, as JSON values. Read them within `explained`."""
        client = await self._sdk(server)
        import openai

        # Given objects, the SDK walks the whole history and builds a model of each chunk.
        stream = await client.post(
            path,
            content=encoded(body),
            cast_to=object,
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )
        async with stream:
            if "json" in stream.response.headers.get("content-type", ""):
                # Some servers ignore `stream` and send the whole answer.
                whole = read_json(await stream.response.aread())
                if isinstance(whole, dict) and whole.get("error"):
                    raise from_body(server, body["model"], whole["error"])
                yield whole
            else:
                if on_done:
                    _watch_for_done(stream.response, on_done)
                async for chunk in stream:
                    yield chunk

    async def transcribe(self, server: Server, name: str, data: bytes) -> str:
        client, model = await self._sdk(server), server.transcription
        with explained(server, model, "could not be reached for that. Try again."):
            heard = await client.audio.transcriptions.create(model=model, file=(name, data))
        return str(getattr(heard, "text", "") or "").strip()

    async def embed(
        self, server: Server, model: str, texts: Sequence[str]
    ) -> tuple[list[bytes], int]:
        """A vector of 32-bit floats and length 1 for each text, and the tokens counted, or 0."""
        client = await self._sdk(server)
        import httpx2

        with explained(server, model, "could not be reached for embeddings."):
            try:
                body = {"model": model, "input": list(texts)}
                response = await client.post("/embeddings", body=body, cast_to=httpx2.Response)
                return await asyncio.to_thread(_read_vectors, response.content, len(texts))
            except (Garbled, Excessive) as error:
                fix = f"Check {server.section}.models.embedding."
                raise ModelError(f"{server.name} failed: {error}. {fix}") from error

    async def _sdk(self, server: Server) -> "AsyncOpenAI":
        async with self._loading:
            if self._client is None:
                await asyncio.to_thread(importlib.import_module, "openai")
                self._client = await asyncio.to_thread(_new_client, server)
        if str(self._client.base_url) != f"{server.base_url}/":
            self._client.base_url = server.base_url
        # Local servers want no key, but the SDK refuses to go without one.
        self._client.api_key = server.api_key or "none"
        return self._client


@contextmanager
def explained(
    server: Server, model: str, in_short: str = "", sdk: str = "openai"
) -> Iterator[None]:
    """Turns what goes wrong in a call into a ModelError. `in_short` words all but a refusal."""
    import httpx2

    # Anthropic's SDK has the same errors by the same names.
    errors: Any = importlib.import_module(sdk)
    try:
        yield
    except errors.APIStatusError as error:
        # Anthropic gives an empty account as a fault of the request.
        status = 402 if "credit balance is too low" in str(error.body) else error.status_code
        refusal = from_status(server, model, status, error.body, error.response.headers)
        refusal.cost_nothing = error.status_code < 500 and error.status_code != 408
        raise refusal from error
    except (errors.APIError, httpx2.RequestError, Garbled, RecursionError, ValueError) as error:
        failure = (
            Transient(f"{server.name} {in_short}")
            if in_short
            else _failure(server, model, error, errors)
        )
        cause: BaseException | None = error
        while cause and not isinstance(cause, httpx2.ConnectTimeout | httpx2.ConnectError):
            cause = cause.__cause__
        failure.cost_nothing = cause is not None
        raise failure from error


def _failure(server: Server, model: str, error: Exception, errors: Any) -> ModelError:
    import httpx2

    name, section = server.name, server.section
    if isinstance(error, errors.APIConnectionError | httpx2.RequestError):
        lowest = error.__cause__ if isinstance(error, errors.APIError) else error
        # The aiohttp transport gives a refused connection as a ConnectTimeout.
        connected = not isinstance(lowest, httpx2.ConnectTimeout)
        if connected and isinstance(lowest, httpx2.TimeoutException):
            fix = f"Try again, or raise {section}.timeout_secs."
            return Transient(f"{name} did not answer in time. {fix}")
        cause = one_line(str(error.__cause__ or error), 200).rstrip(".") or "it timed out"
        fix = f"Check that it is up, and {section}.base_url."
        return Transient(f"The connection to {name} failed: {cause}. {fix}")
    if isinstance(error, errors.APIError):
        return from_body(server, model, error.body)
    cause = str(error) if isinstance(error, Garbled | Excessive) else "the answer is not JSON"
    return Transient(f"{name} failed: {cause}. If this lasts, check {section}.base_url.")


def _new_client(server: Server) -> "AsyncOpenAI":
    import openai

    client = openai.AsyncOpenAI(
        api_key="none",
        max_retries=0,
        timeout=openai.Timeout(server.settings.timeout_secs, connect=10),
        http_client=openai.DefaultAioHttpClient(**http_options(server)),
    )
    if server.name != "openai":
        # The SDK takes OpenAI's account and headers from the environment, and so would a copy.
        client.organization = client.project = None
        client._custom_headers = {}
    if server.is_embedded:
        # llama.cpp hangs up after a stream, and a request that follows at once would be lost.
        client._custom_headers = {"Connection": "close"}
    client._custom_headers = {**client._custom_headers, **server.headers}
    return client


def http_options(server: Server) -> dict[str, Any]:
    import httpx2

    return {
        "limits": httpx2.Limits(max_connections=MAX_CALLS, keepalive_expiry=_KEEP_ALIVE_SECS),
        "trust_env": not server.is_embedded,
        "event_hooks": {"response": [_stay_with_server, bound_response]},
    }


async def _stay_with_server(response: Any) -> None:
    """A response hook. A redirect would take along the prompt, and all headers but one."""
    import httpx2

    if not response.has_redirect_location:
        return
    old, new = response.url, response.url.join(response.headers["location"])
    same_port = old.port == new.port and new.scheme in (old.scheme, "https")
    if not (old.host == new.host and same_port):
        elsewhere = f"{new.scheme}://{new.netloc.decode()}"
        raise httpx2.ConnectError(f"it redirects to {elsewhere}, which the config does not name")


def _watch_for_done(response: Any, on_done: Callable[[], None]) -> None:
    """The SDK ends a stream alike whether it said [DONE] or broke off."""
    unwatched = response.aiter_bytes

    async def watched(chunk_size: int | None = None) -> AsyncGenerator[bytes]:
        tail = b""
        async with aclosing(unwatched(chunk_size)) as chunks:
            async for chunk in chunks:
                if _DONE.search(tail := tail[-16:] + chunk):
                    on_done()
                yield chunk

    response.aiter_bytes = watched


def _read_vectors(answer: bytes, count: int) -> tuple[list[bytes], int]:
    try:
        body = read_json(answer, MAX_LISTED_VALUES)
        items = sorted(body["data"], key=lambda item: item.get("index") or 0)
        vectors = [_unit(item["embedding"]) for item in items]
        tokens = int((body.get("usage") or {}).get("prompt_tokens") or 0)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Garbled("the answer is not a list of embeddings") from error
    if len(vectors) != count or len(set(map(len, vectors))) != 1:
        raise Garbled("the answer does not hold one embedding for each text")
    return vectors, tokens


def _unit(numbers: list[float]) -> bytes:
    length = math.hypot(*numbers)
    if not 0 < length < math.inf:
        raise ValueError("the vector has no direction")
    return array("f", [number / length for number in numbers]).tobytes()
