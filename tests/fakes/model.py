"""A model server that speaks the OpenAI API and rejects what real providers reject.

Requests to the model "big" are answered from `script`, and those to "small" from `fast_script`.
A step of a script is text, a Reply, a Failure, a Raw body, or a function of the request that
returns one of those. With an empty script, "big" says "ok" and "small" confirms every candidate.
"""

import asyncio
import hashlib
import inspect
import itertools
import json
import re
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

KEY = "fake-key-0123456789"

_call_numbers = itertools.count(1)
_BODY_KEYS = {
    *("model", "messages", "stream", "stream_options", "tools"),
    *("max_tokens", "max_completion_tokens"),
}
_MESSAGE_KEYS = {
    "system": {"role", "content"},
    "user": {"role", "content"},
    "assistant": {"role", "content", "tool_calls"},
    "tool": {"role", "content", "tool_call_id"},
}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    extra: dict = field(default_factory=dict)
    finish: str | None = None
    usage: tuple | None = (100, 10)
    # Close the stream after the text, before any finish reason.
    broken: bool = False
    # Send the text, and then nothing until the client hangs up.
    stalls: bool = False


@dataclass
class Failure:
    status: int
    message: str = "something went wrong"
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    body: bytes
    content_type: str = "text/event-stream"
    status: int = 200
    headers: dict = field(default_factory=dict)

    def response(self):
        return web.Response(**vars(self))


class Gate:
    """A step that holds its request until `open` is called."""

    def __init__(self, then="ok"):
        self.reached = asyncio.Event()
        self._opened = asyncio.Event()
        self._then = then

    def open(self):
        self._opened.set()

    async def __call__(self, request):
        self.reached.set()
        await self._opened.wait()
        return self._then


def tool_call(name, arguments, call_id=None, **extra):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call_id = f"call_{next(_call_numbers)}" if call_id is None else call_id
    return {
        "id": call_id,
        "type": "function",
        "function": {"name": name, "arguments": text},
    } | extra


def call(tool, /, **arguments):
    return Reply(calls=[tool_call(tool, arguments)])


@dataclass
class Seen:
    body: dict
    headers: dict
    size: int

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return self.messages[0]["content"]

    @property
    def last(self):
        content = self.messages[-1]["content"]
        return content if isinstance(content, str) else content[0]["text"]

    @property
    def images(self):
        parts = [m["content"][1:] for m in self.messages if isinstance(m["content"], list)]
        return [part["image_url"]["url"] for some in parts for part in some]

    @property
    def text(self):
        return json.dumps(self.messages, ensure_ascii=False)

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]

    @property
    def active(self):
        return re.findall(r"^## Active Skill: (.*)$", self.system, re.MULTILINE)


class FakeModel:
    def __init__(self):
        self.script = deque()
        self.fast_script = deque()
        self.default = "ok"
        self.requests = []
        self.fast_requests = []
        # Requests that no real provider would take. The fixture fails a test that leaves any.
        self.violations = []
        # A provider's own fields, allowed on assistant messages and their tool calls.
        self.own_fields = set()
        # And those allowed in the body.
        self.own_keys = set()
        self.fingerprint = "fp_fake"
        self.max_chars = 1_000_000
        # Set it before the config is written, for the provider to have one.
        self.embedding_model = ""
        # The texts of each request for embeddings, and steps that answer those ahead of `vector`.
        self.embedded = []
        self.embedding_script = deque()
        # Words that the embedding model takes to mean another word.
        self.synonyms = {}

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *error):
        await self._runner.cleanup()

    @property
    def connections(self):
        return self._runner.server.connections

    def routes(self):
        return [
            web.post("/v1/chat/completions", self._complete),
            web.post("/v1/audio/transcriptions", self._transcribe),
            web.post("/v1/embeddings", self._embed),
        ]

    def will(self, *steps):
        self.script.extend(steps)

    def fast_will(self, *steps):
        self.fast_script.extend(steps)

    def toml(self, section="provider"):
        """The config that points a daemon here."""
        head = "[provider]" if section == "provider" else f"[[{section}]]"
        models = 'models = { primary = "big", fast = "small", transcription = "ears" }'
        if self.embedding_model:
            models = models.replace(" }", f', embedding = "{self.embedding_model}" }}')
        return f'{head}\nbase_url = "{self.url}"\napi_key = "{KEY}"\n{models}\n'

    async def _transcribe(self, request):
        """The "recording" is its own transcript."""
        file = (await request.post())["file"]
        if not re.search(r"\.(flac|m4a|mp3|mp4|mpeg|mpga|oga|ogg|wav|webm)$", file.filename):
            return _failure(Failure(400, "Invalid file format"))
        with file.file:
            return web.json_response({"text": file.file.read().decode()})

    def vector(self, text):
        """Each word points its own way, so texts are as near as the words they share."""
        words = re.findall(r"\w+", text.lower()) or [text]
        digests = [hashlib.shake_128(self.synonyms.get(w, w).encode()).digest(256) for w in words]
        return [sum(column) - 127.5 * len(words) for column in zip(*digests, strict=True)]

    async def _embed(self, request):
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return _failure(Failure(401, "Incorrect API key provided"))
        body = await request.json()
        texts = body["input"]
        if not 0 < len(texts) <= 100 or not all(0 < len(text.strip()) < 8000 for text in texts):
            self.violations.append("The input is empty or too long")
            return _failure(Failure(400, self.violations[-1]))
        self.embedded.append(texts)
        step = self.embedding_script.popleft() if self.embedding_script else None
        step = await step(texts) if callable(step) else step
        if isinstance(step, Failure):
            return _failure(step)
        if isinstance(step, Raw):
            return step.response()
        data = [{"index": i, "embedding": self.vector(text)} for i, text in enumerate(texts)]
        # The index gives the order, and the list need not.
        return web.json_response({"data": data[::-1], "usage": {"prompt_tokens": 7 * len(texts)}})

    async def _complete(self, request):
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return _failure(Failure(401, "Incorrect API key provided"))
        text = await request.text()
        seen = Seen(json.loads(text), dict(request.headers), len(text))
        if problem := next(self.problems(seen.body), None):
            self.violations.append(problem)
            return _failure(Failure(400, problem))
        step = await self.step_for(seen)
        if isinstance(step, Failure):
            return _failure(step)
        if isinstance(step, Raw):
            return step.response()
        reply = step
        mark = {"system_fingerprint": self.fingerprint}
        events = [f"data: {json.dumps(chunk | mark)}\n\n" for chunk in _chunks(reply, seen.body)]
        if reply.stalls:
            stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await stream.prepare(request)
            await stream.write("".join(events).encode())
            await asyncio.Event().wait()
        ending = "" if reply.broken else "data: [DONE]\n\n"
        return web.Response(text="".join(events) + ending, content_type="text/event-stream")

    async def step_for(self, seen):
        fast = seen.body["model"] == "small"
        (self.fast_requests if fast else self.requests).append(seen)
        if seen.size > self.max_chars:
            return Failure(400, "This model's maximum context length was exceeded")
        script = self.fast_script if fast else self.script
        step = script.popleft() if script else _confirm_all if fast else self.default
        while callable(step):
            step = step(seen)
            step = await step if inspect.isawaitable(step) else step
        return Reply(step) if isinstance(step, str) else step

    def problems(self, body):
        if unknown := set(body) - _BODY_KEYS - self.own_keys:
            yield f"Unrecognized request argument: {unknown}"
        if "max_tokens" in body and "max_completion_tokens" in body:
            yield "Both token limits are set"
        if body.get("tools") == []:
            yield "tools must not be empty"
        for tool in body.get("tools", ()):
            yield from _function_problems(tool["function"]["name"], "{}")
            if tool["function"]["parameters"].get("type") != "object":
                yield "A tool's parameters must be an object schema"
        roles = [message["role"] for message in body["messages"]]
        if "system" in roles[1:]:
            yield "The system message must be at the beginning"
        if roles[roles[0] == "system"] != "user" or roles[-1] not in ("user", "tool"):
            yield "A conversation starts with the user, and ends with the user or a tool"
        for before, after in itertools.pairwise(roles):
            if before == after != "tool" or (before, after) == ("tool", "user"):
                yield f"Unexpected role {after} after role {before}"
        yield from self._message_problems(body["messages"])

    def _message_problems(self, messages):
        unanswered, used = [], set()
        for message in messages:
            role, content = message["role"], message.get("content")
            own = self.own_fields if role == "assistant" else set()
            if unknown := set(message) - _MESSAGE_KEYS[role] - own:
                yield f"Extra inputs are not permitted: {unknown}"
            if None in message.values() or not (content or message.get("tool_calls")):
                yield f"A {role} message is empty or has a null field"
            if re.search("[\ud800-\udfff\0]", json.dumps(content, ensure_ascii=False)):
                yield "The content is not valid Unicode"
            if (
                isinstance(content, list)
                and role != "user"
                and any("text" not in p for p in content)
            ):
                yield f"Image URLs are only allowed for messages with role 'user', not {role}"
            if role == "tool":
                if message["tool_call_id"] not in unanswered:
                    yield "A tool message must answer a preceding tool call"
                unanswered.remove(message["tool_call_id"])
            elif unanswered:
                yield f"Tool calls were not answered: {unanswered}"
            for made in message.get("tool_calls", ()):
                if set(made) - own != {"id", "type", "function"}:
                    yield f"A tool call has the keys {set(made)}"
                if not made["id"] or made["id"] in used:
                    yield "Tool call ids must be present and unique"
                yield from _function_problems(**made["function"])
                used.add(made["id"])
                unanswered.append(made["id"])
        if unanswered:
            yield f"Tool calls were not answered: {unanswered}"


def _function_problems(name, arguments):
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        yield f"Invalid function name {name!r}"
    try:
        if not isinstance(json.loads(arguments), dict):
            yield "Tool arguments must be a JSON object"
    except ValueError:
        yield "Tool arguments must be JSON"


def _confirm_all(seen):
    listing = seen.last.partition("\n\n")[0]
    if not listing.startswith("Skills:"):
        return "A summary."
    return json.dumps({"skills": re.findall(r"^- (.*?): ", listing, re.MULTILINE)})


def _failure(failure):
    body = {"error": {"message": failure.message}}
    return web.json_response(body, status=failure.status, headers=failure.headers)


def _chunks(reply, body):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"object": "chat.completion.chunk", "model": body["model"], "choices": [choice]}

    yield chunk({"role": "assistant", "content": None} | reply.extra)
    step = max(len(reply.text) // 8, 4)
    for start in range(0, len(reply.text), step):
        yield chunk({"content": reply.text[start : start + step]})
    if reply.broken or reply.stalls:
        return
    for index, made in enumerate(reply.calls):
        name, arguments = made["function"]["name"], made["function"]["arguments"]
        first = made | {"index": index, "function": {"name": name, "arguments": arguments[:5]}}
        yield chunk({"tool_calls": [first]})
        yield chunk({"tool_calls": [{"index": index, "function": {"arguments": arguments[5:]}}]})
    yield chunk({}, reply.finish or ("tool_calls" if reply.calls else "stop"))
    if reply.usage and body.get("stream_options", {}).get("include_usage"):
        prompt, completion = reply.usage
        yield {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion}}
