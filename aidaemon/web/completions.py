"""The daemon as a model, for any OpenAI client. The client's messages are the history."""

import asyncio
import hashlib
import json
import re
import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from aiohttp import web
from pydantic import Field

from aidaemon.core.errors import Busy, InvalidInput
from aidaemon.core.events import LiveEvent, Retrying, Settled, TextDelta
from aidaemon.core.messages import Message
from aidaemon.core.people import GUEST, Actor
from aidaemon.core.shares import Places, on_behalf_of
from aidaemon.core.text import well_formed
from aidaemon.core.turns import Address, Incoming, Turn
from aidaemon.engine.conversations import Conversations
from aidaemon.engine.feed import Feed
from aidaemon.engine.inbox import Inbox
from aidaemon.web.bodies import Body, read_body
from aidaemon.web.failures import ACTOR
from aidaemon.web.origins import Clients

MODEL = "aidaemon"
_MAX_OPEN = 1024
_WORD = re.compile(r"\S")

_USER_HEADER = "X-OpenWebUI-User-Id"


class _Part(Body):
    type: str
    text: str = ""


class _Message(Body):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(p.text or f"[{p.type} left out]" for p in self.content)
        return self.content or ""


class _StreamOptions(Body):
    include_usage: bool | None = False


class _Completion(Body):
    messages: list[_Message] = Field(min_length=1)
    stream: bool | None = False
    stream_options: _StreamOptions | None = None
    user: str | None = Field(None, max_length=200)


@dataclass(frozen=True)
class Completions:
    inbox: Inbox
    feed: Feed
    conversations: Conversations
    clients: Clients
    # Each open request costs memory and the loop's time, even while it only waits.
    open: Places = field(default_factory=lambda: Places(_MAX_OPEN, owners_wait=False))

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/chat/completions", self._complete), web.get("/v1/models", _models)]

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body = await read_body(request, _Completion)
        *earlier, last = body.messages
        if last.role != "user":
            raise InvalidInput("The last message must be the user's.")
        history = [
            Message("system" if m.role == "developer" else m.role, m.text)
            for m in earlier
            if m.role != "tool" and m.role != "function"
        ]
        address, actor = await self._place(earlier, _caller(request, body))
        if not self.open.has_room(actor):
            raise Busy("Too many of your requests are waiting already. Send this again shortly.")
        with on_behalf_of(actor), self.clients.request(history) as origin:
            async with self.open.taken():
                message = Incoming(address, actor, last.text, origin=origin)
                return await self._answer(request, body, message)

    async def _answer(
        self, request: web.Request, body: _Completion, message: Incoming
    ) -> web.StreamResponse:
        with self.feed.watch(message.address) as watch:
            turn = await self.inbox.accept(message)
            try:
                if body.stream:
                    return await self._stream(request, body, turn, watch.follow(turn))
                turn = await watch.settled(turn)
            except (asyncio.CancelledError, ConnectionError):
                # Hanging up is how a front end's Stop button works.
                await self.inbox.stop(turn.conversation_id, message.actor.person, turn)
                raise
        content = _content(turn)
        self._remember(body, turn, content)
        choice = {"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
        return web.json_response(_envelope(turn, "chat.completion", choice) | _usage(turn))

    async def _place(self, earlier: Sequence[_Message], actor: Actor) -> tuple[Address, Actor]:
        address = None
        if any(message.role == "assistant" for message in earlier):
            address = await self.conversations.take_by_fingerprint(_fingerprint(actor, earlier))
        address = address or Address("completions", uuid.uuid4().hex)
        return address, replace(actor, person=GUEST + address.chat) if actor.is_guest else actor

    def _remember(self, body: _Completion, turn: Turn, shown: str) -> None:
        """So that the next request continues this conversation: its skills, and its /why."""
        said = [*body.messages, _Message(role="assistant", content=shown)]
        self.conversations.leave_fingerprint(turn, _fingerprint(turn.message.actor, said))

    async def _stream(
        self, request: web.Request, body: _Completion, turn: Turn, events: AsyncIterator[LiveEvent]
    ) -> web.StreamResponse:
        headers = {"Content-Type": "text/event-stream", "Cache-Control": "no-cache"}
        response = web.StreamResponse(headers=headers | {"X-Accel-Buffering": "no"})
        await response.prepare(request)

        async def send(data: dict[str, Any]) -> None:
            await response.write(f"data: {json.dumps(data)}\n\n".encode())

        await send(_chunk(turn, {"role": "assistant", "content": ""}))
        shown = _Shown()
        try:
            async for event in events:
                if text := shown.after(event):
                    await send(_chunk(turn, {"content": text}))
                if isinstance(event, Settled):
                    turn = event.turn
        except Busy as error:
            await send({"error": {"code": error.code, "message": str(error)}})
            return response
        self._remember(body, turn, shown.text)
        await send(_chunk(turn, {}, "stop"))
        if body.stream_options and body.stream_options.include_usage:
            await send(_chunk(turn, {}) | {"choices": []} | _usage(turn))
        await response.write(b"data: [DONE]\n\n")
        return response


class _Shown:
    """Streamed text can't be taken back, so a fresh start becomes a new paragraph."""

    def __init__(self) -> None:
        self.text = ""
        self._current = ""

    def after(self, event: LiveEvent) -> str:
        if isinstance(event, Retrying):
            self._current = self._current.removesuffix(event.void)
        elif isinstance(event, TextDelta):
            return self._show(event.text)
        elif isinstance(event, Settled):
            return self._show(self._rest_of(_content(event.turn)))
        return ""

    def _rest_of(self, reply: str) -> str:
        """By paragraphs, since the reply leaves out stray spaces and what was said twice."""
        end = 0
        for paragraph in filter(None, map(str.strip, self._current.split("\n\n"))):
            word = _WORD.search(reply, end)
            if word and reply.startswith(paragraph, word.start()):
                end = word.start() + len(paragraph)
        if not end:
            self._current = ""
        return reply[end:]

    def _show(self, text: str) -> str:
        gap = "\n\n" if text and self.text and not self._current else ""
        self._current += text
        self.text += gap + text
        return gap + text


def _caller(request: web.Request, body: _Completion) -> Actor:
    """One chat token serves all of a front end's users, so only a name tells them apart."""
    actor = request[ACTOR]
    if actor.is_owner:
        return actor
    name = well_formed(body.user or request.headers.get(_USER_HEADER, ""))
    # A template that the front end did not fill in is the same for everyone.
    named = name.strip() and "{{" not in name
    return replace(actor, person=f"{actor.person}:{name}" if named else GUEST)


def _content(turn: Turn) -> str:
    """The reply, with its files as links, and images shown."""
    links = [
        f"{'!' if file.media_type.startswith('image/') else ''}[{file.filename}]({file.url})"
        for file in turn.trace.artifacts
    ]
    return "\n\n".join([turn.reply, *links])


async def _models(request: web.Request) -> web.Response:
    model = {"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}
    return web.json_response({"object": "list", "data": [model]})


def _fingerprint(actor: Actor, messages: Sequence[_Message]) -> str:
    """Leaves out system messages, in which front ends often put the time.

    A guest's count, since they may be all that differs between two people.
    """
    said = [m.text.strip() for m in messages if actor.is_guest or m.role in ("user", "assistant")]
    person = GUEST if actor.is_guest else actor.person
    return hashlib.sha256(json.dumps([person, said]).encode()).hexdigest()


def _envelope(turn: Turn, kind: str, choice: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": f"chatcmpl-{turn.id}",
        "object": kind,
        "created": int(turn.received_at),
        "model": MODEL,
        "choices": [{"index": 0} | choice],
    }


def _chunk(turn: Turn, delta: dict[str, str], finish: str | None = None) -> dict[str, Any]:
    return _envelope(turn, "chat.completion.chunk", {"delta": delta, "finish_reason": finish})


def _usage(turn: Turn) -> dict[str, Any]:
    prompt = sum(call.prompt_tokens for call in turn.trace.model_calls)
    completion = sum(call.completion_tokens for call in turn.trace.model_calls)
    counts = {"prompt_tokens": prompt, "completion_tokens": completion}
    return {"usage": counts | {"total_tokens": prompt + completion}}
