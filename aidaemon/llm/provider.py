"""One attempt at one call to one OpenAI-compatible server."""

import asyncio
import importlib
import json
import math
import re
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from aidaemon.config.providers import Server
from aidaemon.core.clock import Stopwatch
from aidaemon.core.errors import ModelError, RequestRejected
from aidaemon.core.events import ModelReplied, TextDelta
from aidaemon.core.intake import Excessive, bound_response, read_json
from aidaemon.core.messages import total_size
from aidaemon.core.shares import Places
from aidaemon.core.text import one_line
from aidaemon.core.trace import ModelCall
from aidaemon.llm.assembly import Assembly, Garbled
from aidaemon.llm.embedded import EmbeddedModel
from aidaemon.llm.embeddings import read_vectors
from aidaemon.llm.failures import Transient, from_body, from_status
from aidaemon.llm.wire import Dialect, Request, request_body

if TYPE_CHECKING:
    from openai import APIStatusError, AsyncOpenAI

_CHARS_PER_TOKEN = 4
_MAX_CONNECTIONS = 2000
_ABOUT_IMAGES = re.compile("image|vision|multimodal", re.IGNORECASE)


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    api_key: str = field(repr=False)
    primary: str
    fast: str
    context_tokens: int
    calls_tools: bool = True
    demonstration: bool = False


class Provider:
    def __init__(self, server: Server, embedded: EmbeddedModel | None = None) -> None:
        self.server = server
        self.endpoint = Endpoint(
            server.base_url, server.api_key, server.primary, server.fast, server.context_tokens
        )
        # Is told what each attempt that failed or was cut off may have cost.
        self.on_waste: Callable[[ModelCall], None] = lambda call: None
        self._embedded = embedded
        self._client: AsyncOpenAI | None = None
        self._preparing = asyncio.Lock()
        # These answer one call at a time, so an owner's must not find many in front of it.
        serial = server.is_embedded or server.name == "ollama"
        self._places = Places(1 if serial else _MAX_CONNECTIONS, owners_wait=False)
        self._dialects: dict[str, Dialect] = {}
        self._warned_of_truncation = False

    @property
    def max_answer_tokens(self) -> int:
        return min(self.server.settings.max_output_tokens, self.endpoint.context_tokens // 4)

    async def prepare(self) -> "AsyncOpenAI":
        """Load the client and, for the embedded model, see that it is running."""
        if self._embedded:
            served = await self._embedded.serve()
            self.endpoint = Endpoint(
                served.base_url,
                served.api_key,
                served.model,
                served.model,
                served.context_tokens,
                served.calls_tools,
                served.demonstration,
            )
        async with self._preparing:
            if self._client is None:
                await asyncio.to_thread(importlib.import_module, "openai")
                self._client = await asyncio.to_thread(_new_client, self.server)
        if str(self._client.base_url) != f"{self.endpoint.base_url}/":
            self._client.base_url = self.endpoint.base_url
        # Local servers want no key, but the client refuses to go without one.
        self._client.api_key = self.endpoint.api_key or "none"
        return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()
        if self._embedded:
            await self._embedded.close()

    async def stream(self, request: Request) -> AsyncGenerator[TextDelta | ModelReplied]:
        client = await self.prepare()
        endpoint = self.endpoint
        model = request.model or (endpoint.fast if request.tier == "fast" else endpoint.primary)
        has_images = any(message.images for message in request.messages)
        blind = False
        while True:
            dialect = self._dialects.get(model) or self._first_dialect()
            blind = has_images and (blind or not dialect.images)
            spoken = replace(dialect, images=not blind)
            body = request_body(request, self.server.name, model, self.max_answer_tokens, spoken)
            stopwatch, assembly = Stopwatch(), Assembly()
            try:
                async with self._places.taken():
                    with self._wasting(partial(self._call, request, body, assembly, stopwatch)):
                        async with aclosing(self._chunks(client, body, assembly)) as texts:
                            async for text in texts:
                                yield TextDelta(text)
                break
            except ModelError as error:
                rejected = type(error) is RequestRejected
                if rejected and (adapted := dialect.after(str(error))) != dialect:
                    self._dialects[model] = adapted
                # Not remembered, since the fault may lie with this one image.
                elif has_images and not blind and (rejected or _ABOUT_IMAGES.search(str(error))):
                    blind = True
                else:
                    raise
        reply = self._reply(request, body, assembly, stopwatch)
        yield replace(reply, warning=f"{model} could not take the images.") if blind else reply

    async def transcribe(self, name: str, data: bytes) -> str:
        client, model = await self.prepare(), self.server.transcription
        import openai

        try:
            heard = await client.audio.transcriptions.create(model=model, file=(name, data))
        except openai.APIStatusError as error:
            raise self._refusal(model, error) from error
        except (openai.APIError, ValueError) as error:
            raise Transient(
                f"{self.server.name} could not be reached for that. Try again."
            ) from error
        return str(getattr(heard, "text", "") or "").strip()

    async def embed(self, model: str, texts: Sequence[str]) -> tuple[list[bytes], ModelCall]:
        """A vector for each text, as 32-bit floats."""
        client, stopwatch = await self.prepare(), Stopwatch()

        def call(tokens: int = 0) -> ModelCall:
            spent = tokens or _estimated_tokens(sum(map(len, texts)))
            return ModelCall("embed", self.server.name, model, spent, 0, stopwatch.ms, not tokens)

        with self._wasting(call):
            vectors, tokens = await self._embed(client, model, texts)
        return vectors, call(tokens)

    @contextmanager
    def _wasting(self, call: Callable[[], ModelCall]) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if not ((isinstance(error, ModelError) and error.cost_nothing) or _unreached(error)):
                self.on_waste(call())
            raise

    async def _embed(
        self, client: "AsyncOpenAI", model: str, texts: Sequence[str]
    ) -> tuple[list[bytes], int]:
        import httpx2
        import openai

        name = self.server.name
        try:
            body = {"model": model, "input": list(texts)}
            response = await client.post("/embeddings", body=body, cast_to=httpx2.Response)
            return await asyncio.to_thread(read_vectors, response.content, len(texts))
        except openai.APIStatusError as error:
            raise self._refusal(model, error) from error
        except (openai.APIError, httpx2.RequestError) as error:
            raise Transient(f"{name} could not be reached for embeddings.") from error
        except (Garbled, Excessive) as error:
            fix = f"Check {self.server.section}.models.embedding."
            raise ModelError(f"{name} failed: {error}. {fix}") from error

    def _first_dialect(self) -> Dialect:
        if self._embedded:
            # Its own cap on an answer's length suits the model, and ours would override it.
            return Dialect(token_limit=None, images=False, tools=self.endpoint.calls_tools)
        mistral = self.server.name == "mistral"
        return Dialect(
            token_limit="max_completion_tokens" if self.server.name == "openai" else "max_tokens",
            stream_options=not mistral,
            short_ids=mistral,
        )

    async def _chunks(
        self, client: "AsyncOpenAI", body: dict[str, Any], assembly: Assembly
    ) -> AsyncGenerator[str]:
        import httpx2
        import openai

        name = self.server.name
        try:
            # Given objects, the client walks the whole history and builds a model of each chunk.
            stream = await client.post(
                "/chat/completions",
                content=json.dumps(body, ensure_ascii=False).encode(errors="replace"),
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with stream:
                if "json" in stream.response.headers.get("content-type", ""):
                    # Some servers ignore `stream` and send the whole answer.
                    whole = read_json(await stream.response.aread())
                    if isinstance(whole, dict) and whole.get("error"):
                        raise from_body(self.server, body["model"], whole["error"])
                    yield assembly.add(whole)
                else:
                    async for chunk in stream:
                        if text := assembly.add(chunk):
                            yield text
            if not assembly.finish_reason:
                raise Garbled("the answer broke off, or is not a chat completion")
        except openai.APIStatusError as error:
            raise self._refusal(body["model"], error) from error
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            lowest = error.__cause__ if isinstance(error, openai.APIError) else error
            # The aiohttp transport gives a refused connection as a ConnectTimeout.
            connected = not isinstance(lowest, httpx2.ConnectTimeout)
            if connected and isinstance(lowest, httpx2.TimeoutException):
                fix = f"Try again, or raise {self.server.section}.timeout_secs."
                raise Transient(f"{name} did not answer in time. {fix}") from error
            cause = one_line(str(error.__cause__ or error), 200).rstrip(".") or "it timed out"
            fix = f"Check that it is up, and {self.server.section}.base_url."
            raise Transient(f"The connection to {name} failed: {cause}. {fix}") from error
        except openai.APIError as error:
            raise from_body(self.server, body["model"], error.body) from error
        except (Garbled, RecursionError, ValueError) as error:
            cause = (
                str(error) if isinstance(error, Garbled | Excessive) else "the answer is not JSON"
            )
            fix = f"If this lasts, check {self.server.section}.base_url."
            raise Transient(f"{name} failed: {cause}. {fix}") from error

    def _refusal(self, model: str, error: "APIStatusError") -> ModelError:
        headers = error.response.headers
        refusal = from_status(self.server, model, error.status_code, error.body, headers)
        refusal.cost_nothing = error.status_code < 500 and error.status_code != 408
        return refusal

    def _call(
        self, request: Request, body: dict[str, Any], assembly: Assembly, stopwatch: Stopwatch
    ) -> ModelCall:
        estimates = (_prompt_tokens(request, body), _estimated_tokens(assembly.written))
        prompt, completion = assembly.usage or estimates
        return ModelCall(
            request.purpose,
            self.server.name,
            body["model"],
            prompt,
            completion,
            stopwatch.ms,
            estimated=assembly.usage is None,
        )

    def _reply(
        self, request: Request, body: dict[str, Any], assembly: Assembly, stopwatch: Stopwatch
    ) -> ModelReplied:
        call = self._call(request, body, assembly, stopwatch)
        prompt, estimate = call.prompt_tokens, _prompt_tokens(request, body)
        warning = ""
        if assembly.finish_reason == "length":
            key = f"{self.server.section}.max_output_tokens"
            warning = (
                f"The answer was cut short by {'its length limit' if self._embedded else key}."
            )
        elif _looks_truncated(prompt, estimate) and not self._warned_of_truncation:
            # Only an answer's warning reaches the user.
            self._warned_of_truncation = request.purpose == "answer"
            warning = (
                f"{self.server.name} read only {prompt:,} of about {estimate:,} tokens, so it "
                "missed part of the prompt. Raise the server's context size; for Ollama, start "
                "it with OLLAMA_CONTEXT_LENGTH=16384."
            )
        return ModelReplied(assembly.message(self.server.name), call, warning)


def _unreached(error: BaseException | None) -> bool:
    import httpx2

    while error and not isinstance(error, httpx2.ConnectTimeout | httpx2.ConnectError):
        error = error.__cause__
    return error is not None


def _prompt_tokens(request: Request, body: dict[str, Any]) -> int:
    return _estimated_tokens(total_size(request.messages) + len(str(body.get("tools", ""))))


def _estimated_tokens(characters: int) -> int:
    return math.ceil(characters / _CHARS_PER_TOKEN)


def _looks_truncated(counted: int, estimate: int) -> bool:
    """Servers that cut silently stop at a context size, or count far less than was sent."""
    at_a_limit = any(size - 8 <= counted <= size + 2 for size in (2048, 4096, 8192, 16384, 32768))
    return counted >= 1000 and estimate > counted * (1.1 if at_a_limit else 2)


def _new_client(server: Server) -> "AsyncOpenAI":
    import httpx2
    import openai

    client = openai.AsyncOpenAI(
        api_key="none",
        max_retries=0,
        timeout=openai.Timeout(server.settings.timeout_secs, connect=10),
        http_client=openai.DefaultAioHttpClient(
            limits=httpx2.Limits(max_connections=_MAX_CONNECTIONS),
            trust_env=not server.is_embedded,
            event_hooks={"response": [bound_response]},
        ),
    )
    if server.name != "openai":
        # The client takes OpenAI's account and headers from the environment, and so would a copy.
        client.organization = client.project = None
        client._custom_headers = {}
    return client
