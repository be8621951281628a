"""Marks a message and shows a growing draft while its turn runs, and then takes both away.

The reply is a message of its own, so it notifies and never depends on any of this. Slack's own
streams are not used: they need a thread, can't take text back, and hang if the daemon dies.
Nor is its status line, which is deprecated for all but apps that are declared as agents.
"""

import asyncio
import json
import logging
import re
from contextlib import suppress
from dataclasses import dataclass, field

from aidaemon.channels.drafts import Draft
from aidaemon.channels.slack import rendering
from aidaemon.channels.slack.api import Api, Json, Rejected
from aidaemon.channels.slack.markup import without_pings
from aidaemon.channels.slack.sending import Sender
from aidaemon.channels.splitting import split
from aidaemon.core.channels import Port
from aidaemon.core.errors import AidaemonError
from aidaemon.core.events import LiveEvent, Started
from aidaemon.core.text import well_formed
from aidaemon.core.turns import Turn

log = logging.getLogger(__name__)

_KEY = "leftovers"
# Slack allows about 50 edits a minute in all, so turns that run together share this pace.
_STEP_SECS = 1.3
_SWEEP_SECS = 60
# An edit has no way to turn off previews of links.
_LINK = re.compile(r"https?://[^\s)]*")


@dataclass
class _Live:
    turn: Turn
    draft: Draft = field(default_factory=Draft)
    shown_text: str = ""
    tried_posting: bool = False
    # Of the message that shows the draft, once there is one.
    ts: str = ""


class Progress:
    def __init__(self, api: Api, sender: Sender) -> None:
        self._api = api
        self._sender = sender
        self._live: dict[str, _Live] = {}
        self._new: asyncio.Queue[_Live] = asyncio.Queue()
        # The calls that will undo what is shown. They are stored, so as to outlast a crash.
        self._leftovers: list[Json] = []
        self._sweeping = asyncio.Lock()

    def show(self, turn: Turn, event: LiveEvent) -> None:
        if isinstance(event, Started):
            self._live[turn.id] = _Live(turn)
            self._new.put_nowait(self._live[turn.id])
        elif live := self._live.get(turn.id):
            live.draft.take(event)
            if live.draft.is_over:
                del self._live[turn.id]

    async def run(self, port: Port) -> None:
        """What an earlier run showed is taken away, and turns that go on are shown afresh."""
        self._leftovers = json.loads(await port.recall(_KEY) or "[]")
        await self._sweep(port, everything=True)
        self._new = asyncio.Queue()
        for live in self._live.values():
            live.shown_text, live.ts, live.tried_posting = "", "", False
            self._new.put_nowait(live)
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    async with asyncio.timeout(_SWEEP_SECS):
                        tasks.create_task(self._follow(port, await self._new.get()))
                except TimeoutError:
                    await self._sweep(port)

    async def _follow(self, port: Port, live: _Live) -> None:
        with suppress(AidaemonError):
            await self._mark(port, live)
        while await live.draft.outlasts(_STEP_SECS * max(len(self._live), 1)):
            with suppress(AidaemonError):
                await self._show_draft(port, live)
        await self._sweep(port)

    async def _mark(self, port: Port, live: _Live) -> None:
        message = live.turn.message
        # An event id ends with its message's timestamp.
        ts = (message.event_id or "").rpartition(":")[2]
        async with self._sender.paced(message.address.chat) as channel:
            mark = {"channel": channel, "timestamp": ts, "name": "eyes"}
            await self._owe(port, live, "reactions.remove", mark)
            await self._api.call("reactions.add", **mark)

    async def _show_draft(self, port: Port, live: _Live) -> None:
        text, address = live.draft.text, live.turn.message.address
        if text == live.shown_text or not (text.strip() or live.ts):
            return
        safe = without_pings(_LINK.sub("…", well_formed(text)))
        content = rendering.rich({"text": split(f"{safe} …", rendering.MAX_CHARS)[-1]})
        async with self._sender.paced(address.chat) as channel:
            if live.ts:
                await self._api.call("chat.update", channel=channel, ts=live.ts, **content)
            elif not live.tried_posting:
                # Tried once only, since one that seems to fail may be there all the same.
                live.tried_posting = True
                live.ts = await self._sender.post(channel, address.thread or None, content)
                await self._owe(port, live, "chat.delete", {"channel": channel, "ts": live.ts})
        live.shown_text = text

    async def _owe(self, port: Port, live: _Live, method: str, arguments: Json) -> None:
        whose = {"turn": live.turn.id, "chat": live.turn.message.address.chat}
        self._leftovers.append(whose | {"method": method, "arguments": arguments})
        await port.keep(_KEY, json.dumps(self._leftovers))

    async def _sweep(self, port: Port, everything: bool = False) -> None:
        async with self._sweeping:
            due = [left for left in self._leftovers if everything or left["turn"] not in self._live]
            for left in due:
                try:
                    # Rejected means that it has gone already, or never can.
                    with suppress(Rejected):
                        async with self._sender.paced(left["chat"]):
                            await self._api.call(left["method"], **left["arguments"])
                    self._leftovers.remove(left)
                    await port.keep(_KEY, json.dumps(self._leftovers))
                except AidaemonError as error:
                    log.debug("%s will be tried again: %s", left["method"], error)
