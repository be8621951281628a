"""The daemon's line to a porter: a process of the warden's that stays in a job's network.

Only a process inside a network namespace can make sockets there, and one with threads can't enter.
"""

import asyncio
import socket
import struct
from collections import deque
from contextlib import suppress

from aidaemon.sandbox.plan import GO, LIST_PORTS

_Answer = tuple[bytes, list[socket.socket]]


class Porter:
    """Once it has gone, there are no ports, and asking for a socket raises OSError."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self._waiting: deque[asyncio.Future[_Answer]] = deque()
        line.setblocking(False)
        asyncio.get_running_loop().add_reader(line, self._receive)

    async def ports(self) -> set[int]:
        """Those on which something listens for TCP."""
        data, _ = await self._ask(LIST_PORTS)
        return {port for (port,) in struct.iter_unpack("H", data[1:])}

    async def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        _, made = await self._ask(family)
        if not made:
            raise OSError("The job's network gave no socket.")
        made[0].setblocking(False)
        return made[0]

    async def let_start(self) -> None:
        """The job is held back until this."""
        await self._ask(GO)

    def close(self) -> None:
        if self._line.fileno() >= 0:
            asyncio.get_running_loop().remove_reader(self._line)
            self._line.close()
        while self._waiting:
            self._answer(b"", [])

    async def _ask(self, request: int) -> _Answer:
        try:
            self._line.send(bytes([request]))
        except OSError:
            return b"", []
        self._waiting.append(asyncio.get_running_loop().create_future())
        return await self._waiting[-1]

    def _receive(self) -> None:
        data, descriptors = b"", list[int]()
        with suppress(ConnectionError):
            data, descriptors, *_ = socket.recv_fds(self._line, 1024, 1)
        if data:
            self._answer(data, [socket.socket(fileno=one) for one in descriptors])
        else:
            self.close()

    def _answer(self, data: bytes, made: list[socket.socket]) -> None:
        answer = self._waiting.popleft()
        for one in made:
            one.set_inheritable(False)
            if answer.cancelled():
                one.close()
        if not answer.cancelled():
            answer.set_result((data, made))
