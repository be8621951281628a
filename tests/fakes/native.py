"""What the fakes of Anthropic's and OpenAI's own APIs share. They play FakeModel's steps."""

import asyncio
import hashlib
import json
import re
from dataclasses import dataclass

from aiohttp import web

from tests.fakes.model import KEY, Failure, FakeModel, Raw, Reply, Seen


@dataclass
class Events:
    """A step that gives the events of the stream as they are."""

    events: list


@dataclass
class Translated(Seen):
    """`body` is as it was sent, and the rest is as if it had come by chat."""

    as_chat: list

    @property
    def messages(self):
        return self.as_chat

    @property
    def tools(self):
        return [tool["name"] for tool in self.body.get("tools", ())]


class FakeNative(FakeModel):
    route = ""

    def __init__(self):
        super().__init__()
        # Whether each answer begins with reasoning, unless the request turns that off.
        self.thinks = False
        # What was refused that a client can't know beforehand, such as a level of effort.
        self.refusals = []
        # Reasoning is signed with it.
        self.account = "first"

    def routes(self):
        others = [route for route in super().routes() if "chat" not in route.path]
        return [web.post(self.route, self._complete), *others]

    def signed(self, *values):
        return hashlib.sha256(json.dumps([self.account, *values]).encode()).hexdigest()[:24]

    async def _complete(self, request):
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return self._failure(Failure(401, "Invalid key"))
        text = await request.text()
        body = json.loads(text)
        if re.search("[\ud800-\udfff]", json.dumps(body, ensure_ascii=False)):
            self.violations.append("The body is not valid Unicode")
        for found, noted in (
            (self.native_problems(body, request.headers), self.violations),
            (self.objections(body), self.refusals),
        ):
            if problem := next(found, None):
                noted.append(problem)
                return self._failure(Failure(400, problem))
        seen = Translated(body, dict(request.headers), len(text), list(self.as_chat(body)))
        step = await self.step_for(seen)
        if isinstance(step, Failure):
            return self._failure(step)
        if isinstance(step, Raw):
            return step.response()
        events = step.events if isinstance(step, Events) else self.events(step, body)
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        lines = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        await stream.write("".join(lines).encode())
        if isinstance(step, Reply) and step.stalls:
            await asyncio.Event().wait()
        return stream

    def _failure(self, failure):
        body = {"type": "error", "error": {"type": "some_error", "message": failure.message}}
        return web.json_response(body, status=failure.status, headers=failure.headers)


def pieces(text):
    """Cut by UTF-16 units, as a server in JavaScript may, so an emoji can be split."""
    units = text.encode("utf-16-le", "surrogatepass")
    step = 2 * max(len(text) // 8, 4)
    for start in range(0, len(units), step):
        yield units[start : start + step].decode("utf-16-le", "surrogatepass")


def chat_content(text, images):
    shown = [{"type": "image_url", "image_url": {"url": url}} for url in images]
    return [{"type": "text", "text": text}, *shown] if shown else text


def bad_name(name):
    return not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
