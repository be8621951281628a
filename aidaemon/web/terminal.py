"""The daemon's end of the terminal chat: a channel whose addresses are open WebSockets.

A reply leaves the outbox only when a terminal says that it has shown it. The main address
is also where an owner with no chat platform is written to, so an open console takes those too.
"""

import asyncio
import itertools
import json
from dataclasses import asdict
from typing import Any

from aiohttp import WSMsgType, web

from aidaemon.core import codec
from aidaemon.core.channels import Chunk, Outgoing, RetryLater
from aidaemon.core.errors import AidaemonError
from aidaemon.core.events import LiveEvent, Retrying, TextDelta, ToolProgress, ToolStarted
from aidaemon.core.people import OWNER
from aidaemon.core.turns import Address, Incoming, Turn
from aidaemon.engine.access import TERMINAL
from aidaemon.engine.delivery import Delivery
from aidaemon.engine.feed import Feed
from aidaemon.engine.inbox import Inbox
from aidaemon.engine.transcripts import Transcripts
from aidaemon.web.bodies import MAX_BODY_BYTES, WithFiles, parse
from aidaemon.web.console.channel import ConsoleChannel


class _Frame(WithFiles):
    text: str = ""
    # The number of a reply that has been shown.
    shown: int | None = None
    stop: bool = False


class _Terminal:
    def __init__(self, socket: web.WebSocketResponse) -> None:
        self.socket = socket
        self.frames: asyncio.Queue[dict[str, Any]] = asyncio.Queue()

    def show(self, turn: Turn, event: LiveEvent) -> None:
        match event:
            case TextDelta(text):
                self.frames.put_nowait({"type": "text", "text": text})
            case Retrying(void=void):
                self.frames.put_nowait({"type": "retry", "text": void})
            case ToolStarted(call):
                self.frames.put_nowait({"type": "tool", "name": call.name})
            case ToolProgress(line):
                self.frames.put_nowait({"type": "progress", "text": line})

    async def write(self) -> None:
        try:
            while True:
                await self.socket.send_json(await self.frames.get())
        except ConnectionError:
            await self.socket.close()


class TerminalChannel:
    name = "terminal"

    def __init__(
        self,
        inbox: Inbox,
        feed: Feed,
        delivery: Delivery,
        transcripts: Transcripts,
        console: ConsoleChannel,
    ) -> None:
        self._inbox = inbox
        self._feed = feed
        self._delivery = delivery
        self._transcripts = transcripts
        self._console = console
        self._open: dict[_Terminal, Address] = {}
        self._receipts: dict[int, tuple[Address, asyncio.Future[bool]]] = {}
        self._numbers = itertools.count()

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/internal/terminal", self._serve)]

    def is_reachable(self, address: Address) -> bool:
        return address in self._open.values() or bool(self._console_for(address))

    def split(self, outgoing: Outgoing) -> list[Chunk]:
        return [asdict(outgoing)]

    async def send(self, address: Address, chunk: Chunk) -> None:
        if await self._show_in_console(address, chunk) and address not in self._open.values():
            return
        terminals = [terminal for terminal, at in self._open.items() if at == address]
        number, receipt = next(self._numbers), asyncio.get_running_loop().create_future()
        self._receipts[number] = (address, receipt)
        for terminal in terminals:
            terminal.frames.put_nowait({"type": "reply", "number": number} | chunk)
        try:
            if not (terminals and await receipt):
                raise RetryLater("the terminal was closed", 0)
        finally:
            del self._receipts[number]

    async def close(self, app: web.Application) -> None:
        await asyncio.gather(*(terminal.socket.close() for terminal in self._open))

    def _console_for(self, address: Address) -> Address | None:
        return self._console.open_chat if address == TERMINAL else None

    async def _show_in_console(self, address: Address, chunk: Chunk) -> bool:
        if not (chat := self._console_for(address)):
            return False
        outgoing, alone = (
            codec.load(Outgoing, json.dumps(chunk)),
            address not in self._open.values(),
        )
        # An open terminal keeps the replies to what was typed in it.
        if not alone and await self._transcripts.answers_a_person_at(address, outgoing):
            return False
        await self._console.post(chat, outgoing, asks=alone)
        return True

    async def _serve(self, request: web.Request) -> web.WebSocketResponse:
        address = Address(self.name, request.query.get("conversation", "main")[:200])
        socket = web.WebSocketResponse(max_msg_size=MAX_BODY_BYTES, timeout=1)
        await socket.prepare(request)
        terminal = _Terminal(socket)
        self._open[terminal] = address
        writing = asyncio.create_task(terminal.write())
        try:
            with self._feed.listen(address, terminal.show):
                self._delivery.wake(address)
                turn = await self._inbox.resume(address)
                terminal.frames.put_nowait({"type": "accepted", "turn_id": turn and turn.id})
                async for frame in socket:
                    if frame.type is WSMsgType.TEXT:
                        await self._receive(terminal, address, frame.data)
        finally:
            writing.cancel()
            del self._open[terminal]
            for number, (at, _) in self._receipts.items():
                if at not in self._open.values():
                    self._settle_receipt(number, False)
        return socket

    async def _receive(self, terminal: _Terminal, address: Address, data: str) -> None:
        try:
            frame = parse(data, _Frame)
            if frame.shown is not None:
                self._settle_receipt(frame.shown, True)
            elif frame.stop:
                await self._inbox.interrupt(OWNER, address)
            else:
                message = Incoming(address, OWNER, frame.text)
                turn = await self._inbox.accept(message, frame.uploads)
                terminal.frames.put_nowait({"type": "accepted", "turn_id": turn.id})
        except AidaemonError as error:
            terminal.frames.put_nowait({"type": "refused", "text": str(error)})

    def _settle_receipt(self, number: int, shown: bool) -> None:
        _, receipt = self._receipts.get(number, (None, None))
        if receipt and not receipt.done():
            receipt.set_result(shown)
