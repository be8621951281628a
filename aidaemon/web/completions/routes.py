"""The routes under /v1. The client's messages are the history."""

import asyncio
import hashlib
import json
import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace

from aiohttp import web

from aidaemon.core.errors import Busy
from aidaemon.core.events import LiveEvent, Retrying, Settled, TextDelta, ToolStarted
from aidaemon.core.people import GUEST, Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.shares import Places, on_behalf_of
from aidaemon.core.text import one_line, well_formed
from aidaemon.core.turns import Address, Incoming, Turn
from aidaemon.engine.conversations import Conversations
from aidaemon.engine.feed import Feed
from aidaemon.engine.inbox import Inbox
from aidaemon.web.bodies import read_body
from aidaemon.web.completions.chores import Chores, is_chore
from aidaemon.web.completions.request import ClientMessage, Completion, Talk, read_talk
from aidaemon.web.completions.response import FAST_MODEL, MODEL, Response
from aidaemon.web.completions.shown import Shown
from aidaemon.web.failures import ACTOR, STATUS_BY_CODE, Failure, error_response, explained
from aidaemon.web.origins import INTERRUPTED, Clients

_MAX_OPEN = 1024
_USER_HEADER = "X-OpenWebUI-User-Id"
# For a turn that failed with no error to go by.
_BY_ENDING = {
    "failed": (502, "model_error"),
    "refused": (400, "invalid_request"),
    "stopped": (409, "stopped"),
    "limit": (504, "timeout"),
}


@dataclass(frozen=True)
class Completions:
    inbox: Inbox
    feed: Feed
    conversations: Conversations
    clients: Clients
    chores: Chores
    redactor: Redactor
    # Each open request costs memory and the loop's time, even while it only waits.
    open: Places = field(default_factory=lambda: Places(_MAX_OPEN, owners_wait=False))

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/chat/completions", self._complete),
            web.get("/v1/models", _models),
            web.get("/v1/models/{model}", _model),
        ]

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        body = await read_body(request, Completion)
        actor, response = _caller(request, body), Response(request, body)
        if not self.open.has_room(actor):
            raise Busy("Too many of your requests are waiting already. Send this again shortly.")
        keeping_alive = asyncio.create_task(response.keep_alive())
        try:
            with on_behalf_of(actor):
                async with self.open.taken():
                    if not is_chore(body):
                        return await self._turn(body.messages, actor, response)
                    done = await self.chores.do(body.messages)
                    return await response.finish(done.message.content, done.cut, [done.call])
        except ConnectionError:
            raise
        except Exception as error:  # noqa: BLE001 (only this response knows if it has begun)
            return await response.fail(explained(error, request, self.redactor))
        finally:
            keeping_alive.cancel()

    async def _turn(
        self, messages: Sequence[ClientMessage], actor: Actor, response: Response
    ) -> web.StreamResponse:
        talk, shown = await read_talk(messages), Shown()
        before = _fingerprint(actor, messages[:-1], talk)
        address = None
        if any(message.role == "assistant" for message in messages):
            address = await self.conversations.take_by_fingerprint(before)
        address = address or Address("completions", uuid.uuid4().hex)
        actor = replace(actor, person=GUEST + address.chat) if actor.is_guest else actor
        with self.clients.request(talk.history) as origin, self.feed.watch(address) as watch:
            message = Incoming(address, actor, talk.text, origin=origin)
            turn = await self.inbox.accept(message, talk.uploads)
            response.id = turn.id
            try:
                turn = await _follow(watch.follow(turn), response, shown)
            except Busy:
                raise Busy(INTERRUPTED) from None
            except BaseException:
                # Hanging up is how a front end's Stop button works.
                await self.inbox.stop(turn.conversation_id, actor.person, turn)
                raise
        rest = shown.rest_of(_content(turn))
        # By a fingerprint, the next request continues this conversation: its skills, and its /why.
        if failure := _failure(turn, rest.strip() or turn.reply):
            self.conversations.leave_fingerprint(turn, before)
            return await response.fail(failure)
        rest = shown.add(rest)
        said = [*messages, ClientMessage(role="assistant", content=shown.text)]
        self.conversations.leave_fingerprint(turn, _fingerprint(actor, said, talk))
        cut = "length" if turn.trace.ending == "limit" else turn.trace.cut
        return await response.finish(rest, cut, turn.trace.model_calls)


async def _follow(events: AsyncIterator[LiveEvent], response: Response, shown: Shown) -> Turn:
    async for event in events:
        match event:
            case TextDelta(text) if response.streams:
                await response.show(shown.add(text))
            case Retrying(void=void):
                shown.take_back(void)
            case ToolStarted():
                await response.note_tool()
            case Settled(turn):
                settled = turn
    return settled


def _failure(turn: Turn, message: str) -> Failure | None:
    """Work that a limit or a filter cut short is an answer, and so is a command's complaint."""
    trace = turn.trace
    if trace.error:
        return Failure(STATUS_BY_CODE.get(trace.error, 500), trace.error, message)
    cut_short = trace.cut or (trace.ending == "limit" and trace.model_calls)
    complains = turn.kind != "chat" and trace.ending != "stopped"
    if trace.ending not in _BY_ENDING or cut_short or complains:
        return None
    return Failure(*_BY_ENDING[trace.ending], message)


def _caller(request: web.Request, body: Completion) -> Actor:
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


def _fingerprint(actor: Actor, messages: Sequence[ClientMessage], talk: Talk) -> str:
    """Leaves out system messages, in which front ends often put the time, and files.

    A guest's count, since they may be all that differs between two people.
    """
    said = [m.text.strip() for m in messages if actor.is_guest or m.role in ("user", "assistant")]
    if actor.is_guest:
        said += filter(None, talk.digests[: len(messages)])
    person = GUEST if actor.is_guest else actor.person
    return hashlib.sha256(json.dumps([person, said]).encode()).hexdigest()


async def _models(request: web.Request) -> web.Response:
    """Front ends offer all of these for chatting, so the fast one is not among them."""
    return web.json_response({"object": "list", "data": [_described(MODEL)]})


async def _model(request: web.Request) -> web.Response:
    name = request.match_info["model"]
    if name in (MODEL, FAST_MODEL):
        return web.json_response(_described(name))
    message = f'There is no model "{one_line(name, 80)}". Use "{MODEL}".'
    return error_response(404, "model_not_found", message)


def _described(name: str) -> dict[str, object]:
    return {"id": name, "object": "model", "created": 0, "owned_by": MODEL}
