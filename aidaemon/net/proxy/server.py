"""The proxy, and the passage through it that each job gets."""

import asyncio
import logging
import secrets
import socket
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextlib import aclosing, suppress
from typing import Any

import h11

from aidaemon.net.addresses import Policy
from aidaemon.net.lookup import Resolver
from aidaemon.net.proxy.certificates import Certificates
from aidaemon.net.proxy.connection import JobConnection
from aidaemon.net.proxy.dialer import Dialer, Nearby
from aidaemon.net.proxy.names import NameServer
from aidaemon.net.proxy.permit import ANY_HOST, Permit, Traffic
from aidaemon.net.proxy.streams import Plain, readable

log = logging.getLogger(__name__)

# More wait their turn. Each takes two of the daemon's file descriptors.
MAX_CONNECTIONS = 96
# SSH, the web and mail.
USUAL_PORTS = (22, 25, 80, 110, 143, 443, 465, 587, 993, 995)

# Is given a connection, and the address and port that it came to.
_Handler = Callable[[JobConnection, tuple[str, int]], Awaitable[None]]


class Proxy:
    def __init__(self, allow_hosts: Iterable[str], resolver: Resolver | None = None) -> None:
        self._policy = Policy(allow_hosts)
        self._resolver = resolver
        self._certificates = Certificates()

    async def certificates(self, ca_file: str = "") -> bytes:
        """The roots for a job to trust, as PEM: the machine's, those in `ca_file`, and ours."""
        return await asyncio.to_thread(self._certificates.bundle, ca_file)

    def open(self, permit: Permit, nearby: Nearby | None = None) -> "aclosing[JobProxy]":
        return aclosing(JobProxy(permit, self._policy, self._resolver, self._certificates, nearby))


class JobProxy(Traffic):
    """The `serve_` methods take over the socket that they are given."""

    def __init__(
        self,
        permit: Permit,
        policy: Policy,
        resolver: Resolver | None,
        certificates: Certificates,
        nearby: Nearby | None,
    ) -> None:
        super().__init__()
        self._dialer = dialer = Dialer(permit, policy, resolver, certificates, self, nearby)
        # Clients use http://job:PASSWORD@127.0.0.1:PORT.
        self.password = secrets.token_hex(16)
        ports = {*USUAL_PORTS, *dialer.hosts.ports} if permit.hosts else set()
        if ANY_HOST in permit.hosts:
            ports |= policy.ports | dialer.trusted.ports
        # Those that want a direct listener.
        self.ports = tuple(sorted(ports))
        self._names = NameServer(dialer)
        self._room = asyncio.Semaphore(MAX_CONNECTIONS)
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_closed = False

    def serve_proxy(self, listener: socket.socket) -> None:
        self._start(self._accept, listener, lambda client, _: client.as_proxy(self.password))

    def serve_direct(self, listener: socket.socket) -> None:
        """It asks for no password, so only the job may be able to reach this socket."""
        place = self._names.place
        self._start(self._accept, listener, lambda client, to: client.as_server(place(*to)))

    def serve_names(self, udp: socket.socket) -> None:
        self._start(self._answer, udp)

    async def aclose(self) -> None:
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _start(
        self, serve: Callable[..., Coroutine[Any, Any, None]], own: socket.socket, *more: _Handler
    ) -> None:
        """Each socket has one task, and is closed when that ends."""

        def ended(task: asyncio.Task[None]) -> None:
            own.close()
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                # Its message could quote a secret.
                log.error("A job's connection failed in the proxy with %s", type(error).__name__)

        if self._is_closed:
            own.close()
            return
        own.setblocking(False)
        self._tasks.add(task := asyncio.create_task(serve(own, *more)))
        task.add_done_callback(ended)

    async def _answer(self, udp: socket.socket) -> None:
        while True:
            await readable(udp)
            with suppress(OSError):
                query, sender = udp.recvfrom(512)
                if reply := self._names.answer(query):
                    udp.sendto(reply, sender)

    async def _accept(self, listener: socket.socket, handler: _Handler) -> None:
        while True:
            # In this order, or each idle listener would hold a connection's place.
            await readable(listener)
            await self._room.acquire()
            try:
                connection, _ = listener.accept()
            except OSError as error:
                self._room.release()
                if not isinstance(error, BlockingIOError | ConnectionAbortedError):
                    await asyncio.sleep(1)  # Out of file descriptors, most likely.
            else:
                self._start(self._serve, connection, handler)

    async def _serve(self, connection: socket.socket, handler: _Handler) -> None:
        # Either side may hang up or talk nonsense at any point.
        try:
            with suppress(OSError, h11.ProtocolError):
                client = JobConnection(self._dialer, Plain(connection))
                await handler(client, connection.getsockname()[:2])
        finally:
            self._room.release()
