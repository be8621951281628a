"""Byte streams that can be looked into before TLS is started on them, which asyncio's can't.

Nothing is read until it is asked for, so a slow reader holds the writer back.
"""

import asyncio
import socket
import ssl
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

CHUNK = 256 * 1024
_LINGER_SECS = 5

T = TypeVar("T")


class ByteStream(ABC):
    _ahead = b""

    async def peek(self) -> bytes:
        """What `read` will give: nothing at the end. Cancelling it loses no data."""
        if not self._ahead:
            self._ahead = await self._receive()
        return self._ahead

    async def read(self, limit: int = CHUNK) -> bytes:
        data = await self.peek()
        self._ahead = data[limit:]
        return data[:limit]

    async def read_exactly(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (more := await self.read(size - len(data))):
                raise ConnectionResetError
            data += more
        return bytes(data)

    def unread(self, data: bytes) -> None:
        self._ahead = data + self._ahead

    async def linger(self) -> None:
        """Closing with unread input resets the connection, and the peer may lose our answer."""
        with suppress(OSError):
            async with asyncio.timeout(_LINGER_SECS):
                await self.finish()
                while await self.read():
                    pass

    @abstractmethod
    async def _receive(self) -> bytes: ...

    @abstractmethod
    async def write(self, data: bytes) -> None: ...

    @abstractmethod
    async def finish(self) -> None:
        """Say that nothing more will be written."""

    @abstractmethod
    def close(self) -> None: ...


class Plain(ByteStream):
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connection

    async def _receive(self) -> bytes:
        # A fast peer always has more, and would keep the loop to itself.
        await asyncio.sleep(0)
        while True:
            with suppress(BlockingIOError):
                return self._socket.recv(CHUNK)
            await readable(self._socket)

    async def write(self, data: bytes) -> None:
        if data:
            await asyncio.get_running_loop().sock_sendall(self._socket, data)

    async def finish(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._socket.close()


class Tls(ByteStream):
    def __init__(self, inner: ByteStream, context: ssl.SSLContext, host: str | None) -> None:
        self._inner = inner
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, host is None, host)
        self._writing = asyncio.Lock()

    @classmethod
    async def start(
        cls, inner: ByteStream, context: ssl.SSLContext, host: str | None = None
    ) -> "Tls":
        """As the client of `host`, or without one as a server."""
        self = cls(inner, context, host)
        while True:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                await self._flush()
                if not await self._fill():
                    raise ConnectionResetError from None
            else:
                await self._flush()
                return self

    async def _receive(self) -> bytes:
        while True:
            records = []
            try:
                while record := self._tls.read(16_384):
                    records.append(record)
            except ssl.SSLZeroReturnError:
                pass
            except ssl.SSLWantReadError:
                if not records:
                    if self._outgoing.pending and not self._writing.locked():
                        await self._flush()
                    # Many peers hang up without TLS's goodbye.
                    if await self._fill():
                        continue
            return b"".join(records)

    async def write(self, data: bytes) -> None:
        if data:
            self._tls.write(data)
            await self._flush()

    async def finish(self) -> None:
        with suppress(ssl.SSLError):
            self._tls.unwrap()
        with suppress(OSError):
            await self._flush()
        await self._inner.finish()

    def close(self) -> None:
        self._inner.close()

    async def _fill(self) -> int:
        return self._incoming.write(await self._inner.read())

    async def _flush(self) -> None:
        async with self._writing:
            await self._inner.write(self._outgoing.read())


async def readable(own: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(own.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(own.fileno())


async def race(*runners: Coroutine[Any, Any, T]) -> T:
    """The outcome of the first to end, or of the first listed in a tie. The rest are cancelled."""
    tasks = [asyncio.create_task(runner) for runner in runners]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return next(task for task in tasks if task in done).result()


async def speaks_first(one: ByteStream, other: ByteStream) -> bool:
    """Whether `one` has something to say before `other` speaks or hangs up."""

    async def heard(stream: ByteStream) -> bool:
        return bool(await stream.peek()) and stream is one

    return await race(heard(other), heard(one))


async def splice(client: ByteStream, server: ByteStream) -> None:
    """Copy both ways. Either side may stop sending and still be answered."""
    still_open = {client, server}

    async def copy(source: ByteStream, sink: ByteStream) -> None:
        while data := await source.read():
            try:
                await sink.write(data)
            except OSError:
                # What it said before it stopped listening is still to be passed on.
                break
        await sink.finish()
        still_open.remove(source)
        if still_open:
            await asyncio.Future()

    await race(copy(client, server), copy(server, client))
