"""The console as a channel. Its pages read from the store, so a closed tab misses nothing."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web

from aidaemon.core import codec
from aidaemon.core.channels import Chunk, Outgoing
from aidaemon.core.events import LiveEvent, Retrying, Settled, TextDelta, ToolProgress, ToolStarted
from aidaemon.core.turns import Address, Turn
from aidaemon.engine.access import TERMINAL
from aidaemon.engine.delivery import Delivery
from aidaemon.engine.transcripts import Transcripts


@dataclass
class Draft:
    """A reply as far as it has come."""

    text: str = ""
    tool: str = ""
    progress: str = ""


@dataclass(eq=False)
class Watcher:
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    # More than a draft has changed.
    stale: bool = True


class ConsoleChannel:
    name = "console"

    def __init__(self, transcripts: Transcripts, delivery: Delivery) -> None:
        self._transcripts = transcripts
        self._delivery = delivery
        self._watchers: dict[Address, set[Watcher]] = {}
        # By turn id.
        self.drafts: dict[str, Draft] = {}
        self.closed = False

    @property
    def open_chat(self) -> Address | None:
        """Of the console's own conversations that a page is showing, the one opened last."""
        return next((at for at in reversed(self._watchers) if at.channel == self.name), None)

    def is_reachable(self, address: Address) -> bool:
        return True

    def split(self, outgoing: Outgoing) -> list[Chunk]:
        return [{"outgoing": codec.dump(Outgoing, outgoing)}]

    async def send(self, address: Address, chunk: Chunk) -> None:
        await self.post(address, codec.load(Outgoing, chunk["outgoing"]))

    async def post(self, address: Address, outgoing: Outgoing, asks: bool = False) -> None:
        await self._transcripts.post(address, outgoing, asks)
        self.wake(address)

    def show(self, turn: Turn, event: LiveEvent) -> None:
        address = turn.message.address
        if address.channel == self.name:
            self._draft(turn, event)
        drafted = isinstance(event, TextDelta | Retrying | ToolStarted | ToolProgress)
        self.wake(address, stale=not drafted)

    def wake(self, address: Address, stale: bool = True) -> None:
        for watcher in self._watchers.get(address, ()):
            watcher.stale |= stale
            watcher.woken.set()

    @contextmanager
    def watch(self, address: Address) -> Iterator[Watcher]:
        watcher = Watcher()
        self._watchers.setdefault(address, set()).add(watcher)
        self._delivery.wake(TERMINAL)
        try:
            yield watcher
        finally:
            self._watchers[address].remove(watcher)
            if not self._watchers[address]:
                del self._watchers[address]

    async def close(self, app: web.Application) -> None:
        self.closed = True
        for address in self._watchers:
            self.wake(address)

    def _draft(self, turn: Turn, event: LiveEvent) -> None:
        draft = self.drafts.setdefault(turn.id, Draft())
        match event:
            case TextDelta(text):
                draft.text, draft.tool = draft.text + text, ""
            case ToolStarted(call):
                draft.tool = call.name
            case ToolProgress(line):
                draft.progress = line
            case Retrying(void=void):
                draft.text = draft.text.removesuffix(void)
            case Settled() if turn.approval:
                self.drafts[turn.id] = Draft(draft.text and f"{draft.text}\n\n")
            case Settled():
                del self.drafts[turn.id]
