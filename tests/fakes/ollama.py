"""Ollama's own routes beside its /v1, answered from the same scripts as FakeModel's."""

import asyncio
import json

from aiohttp import web

from tests.fakes.model import KEY, Failure, FakeModel, Raw, Reply, Seen


class FakeOllama(FakeModel):
    def __init__(self, native=True):
        super().__init__()
        self.native = native
        self.fingerprint = "fp_ollama"
        self.trained_context = 131_072
        self.parameters = ""
        self.loaded = []
        self.missing = set()

    def routes(self):
        own = [
            web.post("/api/chat", self._chat),
            web.post("/api/show", self._show),
            web.get("/api/ps", self._ps),
        ]
        return super().routes() + (own if self.native else [])

    async def _show(self, request):
        if (name := (await request.json())["model"]) in self.missing:
            return web.json_response({"error": f"model '{name}' not found"}, status=404)
        info = {"general.architecture": "llama", "llama.context_length": self.trained_context}
        return web.json_response({"model_info": info, "parameters": self.parameters})

    async def _ps(self, request):
        return web.json_response({"models": self.loaded})

    async def _chat(self, request):
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return web.json_response({"error": "unauthorized"}, status=401)
        text = await request.text()
        seen = SeenByOllama(json.loads(text), dict(request.headers), len(text))
        self.violations += _problems(seen.body)
        step = await self.step_for(seen)
        if seen.size // 4 > seen.body["options"]["num_ctx"]:
            step = Failure(400, "the input length exceeds the context length")
        if isinstance(step, Failure):
            body = {"error": step.message}
            return web.json_response(body, status=step.status, headers=step.headers)
        if isinstance(step, Raw):
            return step.response()
        stream = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        await stream.prepare(request)
        for line in _lines(step):
            await stream.write(json.dumps(line).encode() + b"\n")
        if step.stalls:
            await asyncio.Event().wait()
        return stream


class SeenByOllama(Seen):
    @property
    def images(self):
        encoded = [image for message in self.messages for image in message.get("images", ())]
        return [f"data:image/png;base64,{image}" for image in encoded]


def _problems(body):
    if (body.get("truncate"), body.get("shift")) != (False, False):
        yield "Messages would be dropped in silence"
    for message in body["messages"]:
        if not isinstance(message["content"], str):
            yield "content must be a string"
        if message["role"] == "tool" and not message.get("tool_name"):
            yield "A result names no tool"
        for made in message.get("tool_calls", ()):
            if not isinstance(made["function"]["arguments"], dict):
                yield "arguments must be an object"


def _lines(reply: Reply):
    for start in range(0, len(reply.text), 4):
        yield {"message": {"content": reply.text[start : start + 4]}, "done": False}
    if reply.broken or reply.stalls:
        return
    for made in reply.calls:
        function = made["function"] | {"arguments": json.loads(made["function"]["arguments"])}
        yield {"message": {"content": "", "tool_calls": [{"function": function}]}, "done": False}
    counts = dict(zip(("prompt_eval_count", "eval_count"), reply.usage or (), strict=False))
    yield {"message": {"content": ""}, "done": True, "done_reason": reply.finish or "stop"} | counts
