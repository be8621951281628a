"""Lets what a person runs in a conversation reach the servers of their background jobs there.

Each sandbox keeps its own network, since its gate gives its own hosts and secrets to whoever
connects. So a port on which a job listens is opened in the others too, and relayed.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Coroutine, Hashable, Iterable
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from typing import Any

from aidaemon.core.marks import inherited
from aidaemon.net.proxy.streams import Plain, readable, splice
from aidaemon.sandbox.gate import PROXY_PORT
from aidaemon.sandbox.porter import Porter

_ADDRESSES = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
# Between looks for new servers: from a command, which may be waiting for one, and from a job.
_COMMAND_PAUSE_SECS, _JOB_PAUSE_SECS = 0.1, 1
_MAX_CONNECTIONS = 64


class Loopbacks:
    def __init__(self) -> None:
        self._servers: dict[Loopback, Hashable] = {}

    @asynccontextmanager
    async def joined(self, key: Hashable, mark: str, serves: bool) -> AsyncIterator["Loopback"]:
        """Those with the same key reach each one among them that `serves`."""
        own = Loopback(self._servers, key, mark, serves)
        if serves:
            self._servers[own] = key
        try:
            yield own
        finally:
            self._servers.pop(own, None)
            await own.close()


class Loopback:
    """That of one sandbox."""

    def __init__(
        self, servers: dict["Loopback", Hashable], key: Hashable, mark: str, serves: bool
    ) -> None:
        self._all_servers, self._key, self._serves = servers, key, serves
        self._own_mark = mark
        # The marks of all that it has been connected to.
        self.met: set[str] = set()
        self._porter: Porter | None = None
        self._gate_ports = {PROXY_PORT}
        self._relays: dict[int, list[asyncio.Task[None]]] = {}
        self._room = asyncio.Semaphore(_MAX_CONNECTIONS)
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def is_shared(self) -> bool:
        return bool(self._servers)

    @property
    def mark(self) -> str:
        return inherited([self._own_mark, *self.met])

    def attach(self, gate_ports: Iterable[int], porter: Porter) -> None:
        self._porter = porter
        self._gate_ports.update(gate_ports)
        self._start(self._follow(porter))

    async def ports(self) -> set[int]:
        """Those of its own servers."""
        relayed = set(self._relays)
        found = await self._porter.ports() if self._porter else set()
        return found - {*self._gate_ports, *relayed, *self._relays}

    async def connect(self, port: int) -> socket.socket | None:
        """To the job that listens there, if one does."""
        for server in self._servers:
            if connection := await server._dial(port):
                self.met.add(server.mark)
                server.met.add(self.mark)
                return connection
        return None

    async def close(self) -> None:
        if self._porter:
            self._porter.close()
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    @property
    def _servers(self) -> list["Loopback"]:
        return [server for server, key in self._all_servers.items() if key == self._key]

    async def _dial(self, port: int) -> socket.socket | None:
        if not self._porter or port in self._gate_ports or port in self._relays:
            return None
        for family, address in _ADDRESSES.items():
            with suppress(OSError), ExitStack() as unless_connected:
                connection = unless_connected.enter_context(await self._porter.new_socket(family))
                await asyncio.get_running_loop().sock_connect(connection, (address, port))
                unless_connected.pop_all()
                return connection
        return None

    async def _follow(self, porter: Porter) -> None:
        await self._match_servers(porter)
        await porter.let_start()
        while True:
            await asyncio.sleep(_JOB_PAUSE_SECS if self._serves else _COMMAND_PAUSE_SECS)
            await self._match_servers(porter)

    async def _match_servers(self, porter: Porter) -> None:
        wanted: set[int] = set()
        for server in self._servers:
            wanted |= set() if server is self else await server.ports()
        for port in self._relays.keys() - wanted:
            for task in (tasks := self._relays[port]):
                task.cancel()
            await asyncio.wait(tasks)
            del self._relays[port]
        if new := wanted - self._relays.keys() - self._gate_ports:
            for port in new - await self.ports():
                await self._open(porter, port)

    async def _open(self, porter: Porter, port: int) -> None:
        for family, address in _ADDRESSES.items():
            # The port may be taken after all, or the machine have no IPv6.
            with suppress(OSError), ExitStack() as unless_open:
                listener = unless_open.enter_context(await porter.new_socket(family))
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                listener.bind((address, port))
                listener.listen()
                unless_open.pop_all()
                task = self._start(self._accept(listener, port), listener)
                self._relays.setdefault(port, []).append(task)

    async def _accept(self, listener: socket.socket, port: int) -> None:
        while True:
            await readable(listener)
            await self._room.acquire()
            try:
                client, _ = listener.accept()
            except OSError:
                self._room.release()
                await asyncio.sleep(_COMMAND_PAUSE_SECS)  # It hung up, or descriptors ran out.
            else:
                self._start(self._relay(client, port), client)

    async def _relay(self, client: socket.socket, port: int) -> None:
        try:
            if server := await self.connect(port):
                with closing(server), suppress(OSError):
                    await splice(Plain(client), Plain(server))
        finally:
            self._room.release()

    def _start(
        self, work: Coroutine[Any, Any, None], own: socket.socket | None = None
    ) -> asyncio.Task[None]:
        """The socket is closed when the task ends."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.remove)
        if own:
            task.add_done_callback(lambda _: own.close())
        return task
