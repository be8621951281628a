"""Conversations: reading them, talking in the console's own, and following them live."""

import asyncio
import json
import secrets
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.core.turns import MAX_UPLOAD_BYTES, MAX_UPLOADS, Address, Incoming
from aidaemon.engine.approvals import confirmation
from aidaemon.web.bodies import Body, Name, WithFiles, validated
from aidaemon.web.console.channel import Draft
from aidaemon.web.console.rendering import chat_link
from aidaemon.web.console.visit import Routes, Visit, done, redirect

_TURNS = 40
_MOST_TURNS = 2000
_THREADS = 50
_FRAME_SECS = 0.05
# Keeps proxies from closing a quiet stream, and lets the page tell that it is dead.
_PULSE_SECS = 15


class _Message(WithFiles):
    chat: Name
    id: Name
    text: str


class _Answer(Body):
    id: Name
    decision: Literal["once", "always", "no"]


async def _page(visit: Visit) -> web.Response:
    transcripts = visit.operations.transcripts
    if not (visit["chat"] or visit["channel"]):
        latest = await transcripts.threads(OWNER, 1, visit.channel.name)
        return redirect(chat_link(latest[0].address)) if latest else await _new(visit)
    listed = visit.number("threads", _THREADS)
    threads = await transcripts.threads(OWNER, listed + 1)
    return await visit.page(
        "chat",
        threads=threads[:listed],
        more_threads=listed * 2 if len(threads) > listed else 0,
        limits={"files": MAX_UPLOADS, "bytes": MAX_UPLOAD_BYTES},
        **await _thread(visit),
    )


async def _new(visit: Visit) -> web.Response:
    """Nothing is stored until something is said."""
    return redirect(chat_link(Address(visit.channel.name, secrets.token_hex(6))))


async def _send(visit: Visit) -> web.Response:
    body = await asyncio.to_thread(validated, visit.fields, _Message)
    address = Address(visit.channel.name, body.chat)
    await visit.services.inbox.accept(Incoming(address, OWNER, body.text, body.id), body.uploads)
    visit.channel.wake(address)
    return done()


async def _stop(visit: Visit) -> web.Response:
    turn = await visit.operations.transcripts.turn(OWNER, visit["turn"])
    if turn.status == "open":
        visit.services.runner.stop(turn.conversation_id, OWNER)
    return done()


async def _answer(visit: Visit) -> web.Response:
    body = validated(visit.fields, _Answer)
    turn = await visit.services.inbox.decide(OWNER, body.id, body.decision)
    visit.channel.wake(turn.message.address)
    return done(confirmation(turn, body.decision))


async def _events(visit: Visit) -> web.StreamResponse:
    """Starts with the whole conversation, so a page that lost touch needs only to connect."""
    headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
    stream, channel = web.StreamResponse(headers=headers), visit.channel
    secret = visit.guard.secret(visit.request)

    async def send(**event: str) -> None:
        await stream.write(f"data: {json.dumps(event)}\n\n".encode())

    with channel.watch(_address(visit)) as watcher:
        thread = await _thread(visit)
        await stream.prepare(visit.request)
        while not channel.closed and await visit.operations.sign_ins.find(secret):
            watcher.woken.clear()
            if watcher.stale:
                watcher.stale = False
                thread = await _thread(visit)
                await send(thread=await visit.render("thread", **thread))
            else:
                await send(**await _draft(visit, thread))
            await asyncio.sleep(_FRAME_SECS)
            with suppress(TimeoutError):
                await asyncio.wait_for(watcher.woken.wait(), _PULSE_SECS)
    return stream


async def _thread(visit: Visit) -> dict[str, Any]:
    address, limit = _address(visit), min(visit.number("turns") or _TURNS, _MOST_TURNS)
    transcript = await visit.operations.transcripts.read(OWNER, address, limit)
    return {
        "address": address,
        "entries": transcript.entries,
        "earlier": limit * 3 if transcript.has_earlier and limit < _MOST_TURNS else 0,
        "drafts": _drafts(visit),
    }


async def _draft(visit: Visit, thread: dict[str, Any]) -> dict[str, str]:
    """Of the turn that is being answered. With none, the event is only a pulse."""
    drafts = _drafts(visit)
    for entry in thread["entries"]:
        if entry.id in drafts and entry.status == "open":
            return {"turn": entry.id, "draft": await visit.render("draft", draft=drafts[entry.id])}
    return {}


def _drafts(visit: Visit) -> dict[str, Draft]:
    """Copies, since templates are rendered on another thread."""
    return {turn_id: replace(draft) for turn_id, draft in visit.channel.drafts.items()}


def _address(visit: Visit) -> Address:
    return Address(visit["channel"] or visit.channel.name, visit["chat"], visit["thread"])


ROUTES: Routes = {
    "GET chat": _page,
    "GET new-chat": _new,
    "GET events": _events,
    "POST chat/send": _send,
    "POST chat/stop": _stop,
    "POST approvals/answer": _answer,
}
