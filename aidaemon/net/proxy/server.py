"""The proxy, and the passage through it that each job gets."""

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import h11

from aidaemon.net.addresses import Policy
from aidaemon.net.lookup import Resolver
from aidaemon.net.proxy.certificates import Certificates
from aidaemon.net.proxy.exchange import Shared
from aidaemon.net.proxy.gate import Gate
from aidaemon.net.proxy.names import Names
from aidaemon.net.proxy.permit import ANY_HOST, Permit
from aidaemon.net.proxy.streams import Plain
from aidaemon.net.proxy.visit import Visit

log = logging.getLogger(__name__)

# More wait their turn. Each takes two of the daemon's file descriptors.
MAX_CONNECTIONS = 96
# SSH, the web and mail.
USUAL_PORTS = (22, 25, 80, 110, 143, 443, 465, 587, 993, 995)

# Is given a visit, and the address and port that it came to.
_Handler = Callable[[Visit, tuple[str, int]], Coroutine[Any, Any, None]]


class Proxy:
    def __init__(self, allow_hosts: Iterable[str], resolver: Resolver | None = None) -> None:
        self._policy = Policy(allow_hosts)
        self._resolver = resolver
        self._certificates = Certificates()

    async def certificates(self, ca_file: str = "") -> bytes:
        """The roots for a job to trust, as PEM: the machine's, those in `ca_file`, and ours."""
        return await asyncio.to_thread(self._certificates.bundle, ca_file)

    @asynccontextmanager
    async def open(self, permit: Permit) -> AsyncIterator["Passage"]:
        gate = Gate(permit, self._policy, self._resolver, self._certificates)
        ports = {*USUAL_PORTS, *gate.hosts.ports} if permit.hosts else set()
        if ANY_HOST in permit.hosts:
            ports |= self._policy.ports | gate.trusted.ports
        passage = Passage(gate, tuple(sorted(ports)))
        try:
            yield passage
        finally:
            await passage.close()


class Passage:
    """The `serve_` methods take over the socket that they are given."""

    def __init__(self, gate: Gate, ports: tuple[int, ...]) -> None:
        # Clients use http://job:PASSWORD@127.0.0.1:PORT.
        self.password = secrets.token_hex(16)
        # Those that want a direct listener.
        self.ports = ports
        # Patterns that the job would have needed.
        self.refused = gate.refused
        # host:port that was approved, but is at a private address outside allow_hosts.
        self.private = gate.private
        # A secret's name, and a host that it is not for but that was sent its placeholder.
        self.withheld = gate.withheld
        # Hosts that were reached while the job had secrets, none of which was for them.
        self.unswapped = gate.unswapped
        self._shared = Shared(gate)
        self._names = Names(gate)
        self._loop = asyncio.get_running_loop()
        self._sockets: list[socket.socket] = []
        self._listeners: dict[socket.socket, _Handler] = {}
        self._visits: set[asyncio.Task[None]] = set()
        self._is_paused = self._is_closed = False

    @property
    def reached(self) -> bool:
        """Whether anything was let through."""
        return self._shared.gate.reached

    def serve_proxy(self, listener: socket.socket) -> None:
        self._listen(listener, lambda visit, _: visit.as_proxy(self.password))

    def serve_direct(self, listener: socket.socket) -> None:
        """It asks for no password, so only the job may be able to reach this socket."""
        self._listen(listener, lambda visit, to: visit.as_server(self._names.place(*to)))

    def serve_names(self, udp: socket.socket) -> None:
        if self._adopt(udp):
            self._loop.add_reader(udp.fileno(), self._answer, udp)

    async def close(self) -> None:
        self._is_closed = True
        self._listeners.clear()
        while self._sockets:
            with self._sockets.pop() as own:
                self._loop.remove_reader(own.fileno())
        for visit in self._visits:
            visit.cancel()
        if self._visits:
            await asyncio.wait(self._visits)

    def _adopt(self, own: socket.socket) -> bool:
        if self._is_closed:
            own.close()
            return False
        own.setblocking(False)
        self._sockets.append(own)
        return True

    def _answer(self, udp: socket.socket) -> None:
        with suppress(OSError):
            query, sender = udp.recvfrom(512)
            if reply := self._names.answer(query):
                udp.sendto(reply, sender)

    def _listen(self, listener: socket.socket, handler: _Handler) -> None:
        if self._adopt(listener):
            self._listeners[listener] = handler
            self._loop.add_reader(listener.fileno(), self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        if len(self._visits) >= MAX_CONNECTIONS:
            self._pause()
            return
        try:
            connection, _ = listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return
        except OSError:
            # Out of file descriptors, most likely.
            self._loop.call_later(1, self._resume)
            self._pause()
            return
        task = self._loop.create_task(self._serve(connection, self._listeners[listener]))
        self._visits.add(task)
        task.add_done_callback(partial(self._ended, connection))

    async def _serve(self, connection: socket.socket, handler: _Handler) -> None:
        # Either side may hang up or talk nonsense at any point.
        with suppress(OSError, h11.ProtocolError):
            await handler(Visit(self._shared, Plain(connection)), connection.getsockname()[:2])

    def _ended(self, connection: socket.socket, task: asyncio.Task[None]) -> None:
        connection.close()
        self._visits.remove(task)
        self._resume()
        if not task.cancelled() and (error := task.exception()):
            # Its message could quote a secret.
            log.error("A job's connection failed in the proxy with %s", type(error).__name__)

    def _pause(self) -> None:
        self._is_paused = True
        for listener in self._listeners:
            self._loop.remove_reader(listener.fileno())

    def _resume(self) -> None:
        if self._is_paused:
            self._is_paused = False
            for listener in self._listeners:
                self._loop.add_reader(listener.fileno(), self._accept, listener)
