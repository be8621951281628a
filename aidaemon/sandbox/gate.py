"""A job's only way to the network: sockets on which the daemon listens."""

import asyncio
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from aidaemon.sandbox.porter import Porter

# In the job's own network namespace, above the ports that the system hands out.
PROXY_PORT = 61_080
_MAX_SOCKETS = 250


class Gate(Protocol):
    """Each method takes the socket over."""

    @property
    def password(self) -> str: ...

    @property
    def ports(self) -> Sequence[int]:
        """Where to listen for programs that ignore the proxy variables."""

    def serve_proxy(self, listener: socket.socket) -> None: ...

    def serve_names(self, udp: socket.socket) -> None: ...

    def serve_direct(self, listener: socket.socket) -> None: ...


def listen_on_host(gate: Gate) -> int:
    """For a job with no network namespace of its own. Returns the port."""
    listener = socket.create_server(("127.0.0.1", 0))
    port: int = listener.getsockname()[1]
    gate.serve_proxy(listener)
    return port


@contextmanager
def receiving(gate: Gate | None, on_porter: Callable[[Porter], None] | None) -> Iterator[int]:
    """Gives the descriptor on which the warden sends what it opens in the job's namespace."""
    ours, theirs = socket.socketpair()
    loop = asyncio.get_running_loop()

    def receive(gate: Gate) -> None:
        loop.remove_reader(ours)
        for descriptor in socket.recv_fds(ours, 1, _MAX_SOCKETS)[1]:
            opened = socket.socket(fileno=descriptor)
            opened.set_inheritable(False)
            if on_porter and opened.family == socket.AF_UNIX:
                on_porter(Porter(opened))
            elif opened.type == socket.SOCK_DGRAM:
                gate.serve_names(opened)
            elif opened.getsockname()[1] == PROXY_PORT:
                gate.serve_proxy(opened)
            else:
                gate.serve_direct(opened)

    with ours, theirs:
        if gate:
            loop.add_reader(ours, receive, gate)
        try:
            yield theirs.fileno()
        finally:
            loop.remove_reader(ours)
