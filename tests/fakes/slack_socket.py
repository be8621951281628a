"""Slack's side of Socket Mode. Its faults are `drop`, `disconnect` and `mute`.

An event is sent again, up to three times, until it is acknowledged. One that happens while no
socket is open is never sent, and is only in the history.
"""

import asyncio
import itertools
from contextlib import suppress

from aiohttp import WSMsgType, web


class SocketMode:
    def __init__(self):
        self.sockets = []
        self.opened = 0
        self.other_connections = 0
        # The events that wait for an acknowledgement, by envelope id.
        self.unacknowledged = {}
        self.ack_secs = 3
        self._muted, self._tickets, self._tasks = set(), set(), set()
        self._ids = itertools.count(1)

    def drop(self):
        """Cut the sockets without a goodbye."""
        while self.sockets:
            self.sockets.pop()[1].abort()

    async def disconnect(self, reason="refresh_requested"):
        for socket, _ in list(self.sockets):
            await socket.send_json({"type": "disconnect", "reason": reason})

    def mute(self):
        """The sockets stay open, and nothing more comes through them."""
        self._muted.update(socket for socket, _ in self.sockets)

    def _emit(self, kind, payload):
        if self.sockets:
            key = f"envelope-{next(self._ids)}"
            self.unacknowledged[key] = {"envelope_id": key, "type": kind, "payload": payload}
            task = asyncio.create_task(self._deliver(key, 4 if kind == "events_api" else 1))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _deliver(self, key, tries):
        for attempt in range(tries):
            if key not in self.unacknowledged:
                return
            if self.sockets and (socket := self.sockets[-1][0]) not in self._muted:
                with suppress(ConnectionError):
                    await socket.send_json(self.unacknowledged[key] | {"retry_attempt": attempt})
            await asyncio.sleep(self.ack_secs)
        self.unacknowledged.pop(key, None)

    async def _socket(self, request):
        if request.query.get("ticket") not in self._tickets:
            raise web.HTTPUnauthorized
        self._tickets.remove(request.query["ticket"])
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        count = len(self.sockets) + 1 + self.other_connections
        self.sockets.append(entry := (socket, request.transport))
        self.opened += 1
        try:
            await socket.send_json({"type": "hello", "num_connections": count})
            async for frame in socket:
                if frame.type == WSMsgType.PING and socket not in self._muted:
                    await socket.pong(frame.data)
                elif frame.type == WSMsgType.TEXT:
                    self.unacknowledged.pop(frame.json()["envelope_id"], None)
        finally:
            with suppress(ValueError):
                self.sockets.remove(entry)
        return socket
