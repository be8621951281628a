"""From a host to its addresses."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from aidaemon.net.addresses import IPAddress, literal

# From a host name to its addresses. It raises OSError if there are none.
Resolver = Callable[[str], Awaitable[Sequence[str]]]


async def look_up(host: str, resolver: Resolver | None = None) -> list[IPAddress]:
    """Empty if there are none. Connect to one of these, as a second look-up could give others."""
    with suppress(OSError, UnicodeError):
        spellings = [host] if literal(host) else await (resolver or _system_resolver)(host)
        return list(dict.fromkeys(filter(None, map(literal, spellings))))
    return []


async def _system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]
