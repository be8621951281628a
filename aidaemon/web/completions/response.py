"""One answer in OpenAI's format, whole or as a stream."""

import asyncio
import json
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from aiohttp import web

from aidaemon.core.trace import Cut, ModelCall
from aidaemon.web.completions.request import Completion
from aidaemon.web.failures import Failure, error_response

MODEL, FAST_MODEL = "aidaemon", "aidaemon-fast"

# Proxies give up on a connection that is silent for a minute, and some after half of that.
_SILENCE_SECS = 15
_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no",
}


class Response:
    """A stream's 200 is held back, so that an early failure gets a status of its own."""

    def __init__(self, request: web.Request, body: Completion) -> None:
        self.id = uuid.uuid4().hex
        self.streams = bool(body.stream)
        self._request = request
        self._model = FAST_MODEL if body.model == FAST_MODEL else MODEL
        self._with_usage = bool(body.stream_options and body.stream_options.include_usage)
        self._created = int(time.time())
        self._stream = web.StreamResponse(headers=_STREAM_HEADERS)
        self._writing = asyncio.Lock()
        self._has_acted = False

    @property
    def is_begun(self) -> bool:
        return self._stream.prepared

    async def keep_alive(self) -> None:
        """Runs until it is cancelled."""
        with suppress(ConnectionError):
            while self.streams:
                await asyncio.sleep(_SILENCE_SECS)
                await self._write(": working\n\n")

    async def note_tool(self) -> None:
        """From here on, a client that sent the request again would have the work done twice."""
        self._has_acted = True
        if self.streams:
            await self._write("")

    async def show(self, text: str) -> None:
        if text:
            await self._write(_event(self._chunk({"content": text})))

    async def finish(
        self, rest: str, cut: Cut | None, calls: Sequence[ModelCall]
    ) -> web.StreamResponse:
        """`rest` is the text that has not been shown."""
        reason, usage = cut or "stop", {"usage": _usage(calls)}
        if not self.streams:
            choice = {"message": {"role": "assistant", "content": rest}, "finish_reason": reason}
            return web.json_response(self._envelope("chat.completion", choice) | usage)
        await self.show(rest)
        events = [self._chunk({}, reason)]
        if self._with_usage:
            events.append(self._chunk({}) | {"choices": []} | usage)
        return await self._end(*events)

    async def fail(self, failure: Failure) -> web.StreamResponse:
        status, code, message = failure
        if self.is_begun:
            return await self._end({"error": {"code": code, "message": message}})
        if status == 503 and not self._has_acted:
            return error_response(*failure, {"Retry-After": "5"})
        # The daemon has done its own retrying. Some clients go by the status alone, and 400 is the
        # one that none of them retries.
        status = 400 if self._has_acted else status
        return error_response(status, code, message, {"X-Should-Retry": "false"})

    async def _end(self, *events: dict[str, Any]) -> web.StreamResponse:
        await self._write("".join(map(_event, events)) + "data: [DONE]\n\n")
        return self._stream

    async def _write(self, text: str) -> None:
        async with self._writing:
            if not self.is_begun:
                await self._stream.prepare(self._request)
                text = _event(self._chunk({"role": "assistant", "content": ""})) + text
            await self._stream.write(text.encode())

    def _chunk(self, delta: dict[str, str], finish: str | None = None) -> dict[str, Any]:
        return self._envelope("chat.completion.chunk", {"delta": delta, "finish_reason": finish})

    def _envelope(self, kind: str, choice: dict[str, Any]) -> dict[str, Any]:
        return {
            "id": f"chatcmpl-{self.id}",
            "object": kind,
            "created": self._created,
            "model": self._model,
            "choices": [{"index": 0} | choice],
        }


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _usage(calls: Sequence[ModelCall]) -> dict[str, Any]:
    prompt = sum(call.prompt_tokens for call in calls)
    completion = sum(call.completion_tokens for call in calls)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": sum(call.cached_tokens for call in calls)},
    }
