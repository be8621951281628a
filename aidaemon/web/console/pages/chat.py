"""Conversations: reading them, talking in the console's own, and following them live."""

import asyncio
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from aiohttp import web
from pydantic import FiniteFloat

from aidaemon.core.errors import Conflict
from aidaemon.core.people import OWNER
from aidaemon.core.turns import MAX_UPLOAD_BYTES, MAX_UPLOADS, Address, Decision, Incoming
from aidaemon.engine.approvals import confirmation
from aidaemon.engine.inbox import Inbox
from aidaemon.engine.transcripts import Transcripts
from aidaemon.ui.pages import Done, Page, route
from aidaemon.ui.paging import Pager
from aidaemon.web.bodies import Body, Name, WithFiles, validated
from aidaemon.web.console.channel import ConsoleChannel, Draft
from aidaemon.web.console.guard import Guard
from aidaemon.web.console.rendering import chat_link
from aidaemon.web.console.visit import Visit, redirect

_TURNS = 40
_MOST_TURNS = 2000
_FRAME_SECS = 0.05
# Keeps proxies from closing a quiet stream, and lets the page tell that it is dead.
_PULSE_SECS = 15
_JOINED = "That message is now part of the request under way. Stop that one to end both."


class _Message(WithFiles):
    chat: Name
    id: Name
    text: str


class _Read(Body):
    chat: Name
    up_to: FiniteFloat


class _Answer(Body):
    id: Name
    decision: Decision


@dataclass(frozen=True)
class ChatPages:
    inbox: Inbox
    transcripts: Transcripts
    channel: ConsoleChannel
    guard: Guard

    @route("GET chat")
    async def _page(self, visit: Visit) -> Page | web.Response:
        transcripts = self.transcripts
        if not (visit["chat"] or visit["channel"]):
            latest = await transcripts.threads(OWNER, 1, self.channel.name)
            return redirect(chat_link(latest[0].address)) if latest else await self._new(visit)
        pager = Pager.of(visit, field="list")
        threads = await transcripts.threads(OWNER, pager.limit, offset=pager.offset)
        return Page(
            "chat",
            threads=pager.fetched(threads),
            limits={"files": MAX_UPLOADS, "bytes": MAX_UPLOAD_BYTES},
            **await self._thread(visit),
        )

    @route("GET new-chat")
    async def _new(self, visit: Visit) -> web.Response:
        """Nothing is stored until something is said."""
        return redirect(chat_link(Address(self.channel.name, secrets.token_hex(6))))

    @route("POST chat/send")
    async def _send(self, visit: Visit) -> Done:
        body = await asyncio.to_thread(validated, visit.fields, _Message)
        address = Address(self.channel.name, body.chat)
        await self.inbox.accept(Incoming(address, OWNER, body.text, body.id), body.uploads)
        self.channel.wake(address)
        return Done()

    @route("POST chat/stop")
    async def _stop(self, visit: Visit) -> Done:
        turn = await self.transcripts.turn(OWNER, visit["turn"])
        if turn.status not in ("open", "waiting"):
            joined = turn.trace.ending == "joined"
            raise Conflict(_JOINED if joined else "That had ended already, so nothing was stopped.")
        await self.inbox.stop_turn(turn)
        return Done()

    @route("POST chat/read")
    async def _read(self, visit: Visit) -> Done:
        body = validated(visit.fields, _Read)
        await self.transcripts.mark_read(OWNER, Address(self.channel.name, body.chat), body.up_to)
        return Done()

    @route("POST approvals/answer")
    async def _answer(self, visit: Visit) -> Done:
        body = validated(visit.fields, _Answer)
        turn = await self.inbox.decide(OWNER, body.id, body.decision)
        self.channel.wake(turn.message.address)
        return Done(confirmation(turn, body.decision))

    @route("GET events")
    async def _events(self, visit: Visit) -> web.StreamResponse:
        """Starts with the whole conversation, so a page that lost touch needs only to connect."""
        headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        stream, channel = web.StreamResponse(headers=headers), self.channel

        async def send(**event: str) -> None:
            await stream.write(f"data: {json.dumps(event)}\n\n".encode())

        with channel.watch(self._address(visit)) as watcher:
            thread = await self._thread(visit)
            await stream.prepare(visit.request)
            while not channel.closed and await self.guard.session(visit.request):
                watcher.woken.clear()
                if watcher.stale:
                    watcher.stale = False
                    thread = await self._thread(visit)
                    await send(thread=await visit.render("thread", **thread))
                else:
                    await send(**await self._draft(visit, thread))
                await asyncio.sleep(_FRAME_SECS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(watcher.woken.wait(), _PULSE_SECS)
        return stream

    async def _thread(self, visit: Visit) -> dict[str, Any]:
        address, limit = self._address(visit), min(visit.number("turns") or _TURNS, _MOST_TURNS)
        transcript = await self.transcripts.read(OWNER, address, limit)
        return {
            "address": address,
            "entries": transcript.entries,
            "joined": transcript.joined,
            "earlier": limit * 3 if transcript.has_earlier and limit < _MOST_TURNS else 0,
            "drafts": self._drafts(),
        }

    async def _draft(self, visit: Visit, thread: dict[str, Any]) -> dict[str, str]:
        """Of the turn that is being answered. With none, the event is only a pulse."""
        drafts = self._drafts()
        for entry in thread["entries"]:
            if entry.id in drafts and entry.status == "open":
                return {
                    "turn": entry.id,
                    "draft": await visit.render("draft", draft=drafts[entry.id]),
                }
        return {}

    def _drafts(self) -> dict[str, Draft]:
        """Copies, since templates are rendered on another thread."""
        return {turn_id: replace(draft) for turn_id, draft in self.channel.drafts.items()}

    def _address(self, visit: Visit) -> Address:
        return Address(visit["channel"] or self.channel.name, visit["chat"], visit["thread"])
