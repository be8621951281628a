"""Tells whoever is watching how turns are going. Nothing here is stored."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

from aidaemon.core.errors import Busy
from aidaemon.core.events import LiveEvent, Settled, ToolProgress
from aidaemon.core.turns import Address, Turn

Listener = Callable[[Turn, LiveEvent], None]
# Is told in a few words what is going on.
Report = Callable[[str], None]
EVERYWHERE = "*"


class Watch:
    """Collects a conversation's events from the moment it is made, so that none is missed."""

    def __init__(self) -> None:
        self.events: asyncio.Queue[tuple[Turn, LiveEvent] | None] = asyncio.Queue()

    async def follow(self, turn: Turn) -> AsyncIterator[LiveEvent]:
        """The turn's events, of which the last is Settled."""
        if turn.status != "open":
            yield Settled(turn)
            return
        while item := await self.events.get():
            if item[0].id == turn.id:
                yield item[1]
                if isinstance(item[1], Settled):
                    return
        raise Busy(
            f"The daemon is stopping. The message is stored as turn {turn.id}, and will be "
            "answered when it starts again."
        )

    async def settled(self, turn: Turn, report: Report | None = None) -> Turn:
        async for event in self.follow(turn):
            if isinstance(event, Settled):
                turn = event.turn
            elif report and isinstance(event, ToolProgress) and event.line:
                report(event.line)
        return turn


class Feed:
    def __init__(self) -> None:
        self._listeners: dict[Address | str, list[Listener]] = {}
        self._watches: set[Watch] = set()
        self._closed = False

    def publish(self, turn: Turn, event: LiveEvent) -> None:
        if turn.message.origin.parent:
            return
        address = turn.message.address
        for key in (address, address.channel, EVERYWHERE):
            for listener in self._listeners.get(key, ()):
                listener(turn, event)

    @contextmanager
    def listen(self, where: Address | str, listener: Listener) -> Iterator[None]:
        """To one conversation, to a whole channel by its name, or EVERYWHERE."""
        self._listeners.setdefault(where, []).append(listener)
        try:
            yield
        finally:
            self._listeners[where].remove(listener)
            if not self._listeners[where]:
                del self._listeners[where]

    @contextmanager
    def watch(self, address: Address) -> Iterator[Watch]:
        watch = Watch()
        self._watches.add(watch)
        if self._closed:
            watch.events.put_nowait(None)
        try:
            with self.listen(address, lambda *item: watch.events.put_nowait(item)):
                yield watch
        finally:
            self._watches.discard(watch)

    def close(self) -> None:
        self._closed = True
        for watch in self._watches:
            watch.events.put_nowait(None)
