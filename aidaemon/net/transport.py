"""The guard's use of aiohttp, which is slow to import and so waits for the first fetch."""

import os
import socket
from collections.abc import Callable, Sequence

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult

from aidaemon.core.errors import TooLarge
from aidaemon.net.addresses import IPAddress

ERRORS = (aiohttp.ClientError, OSError, ValueError)
_USER_AGENT = "Mozilla/5.0 (compatible; aidaemon)"


class Pinned(AbstractResolver):
    """Gives aiohttp the addresses that were checked, as a second look-up could give others."""

    addresses: Sequence[IPAddress] = ()

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=str(address),
                port=port,
                family=socket.AF_INET if address.version == 4 else socket.AF_INET6,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self.addresses
        ]

    async def close(self) -> None:
        pass


def session(resolver: Pinned) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=resolver, use_dns_cache=False),
        headers={"User-Agent": _USER_AGENT},
        timeout=aiohttp.ClientTimeout(),
        # Real sites send security policies longer than the default 8 kB.
        max_field_size=65_536,
    )


async def read(
    answer: aiohttp.ClientResponse, limit: int, progress: Callable[[int, int | None], None] | None
) -> bytes:
    too_large = TooLarge(f"The download is over the limit of {limit:,} bytes. Use a smaller one.")
    total = None if "Content-Encoding" in answer.headers else answer.content_length
    if total and total > limit:
        raise too_large
    body = bytearray()
    async for chunk in answer.content.iter_chunked(65_536):
        body += chunk
        if len(body) > limit:
            raise too_large
        if progress:
            progress(len(body), total)
    return bytes(body)


def trouble(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "has a certificate that is expired, untrusted or for another name. Check the URL."
    if isinstance(error, aiohttp.ClientSSLError):
        return "could not set up a secure connection. Check that it serves https."
    if isinstance(error, aiohttp.ClientConnectorError):
        reason = os.strerror(error.errno) if error.errno else "no connection"
        return f"could not be reached ({reason}). Check the URL, or try again later."
    return "sent a broken or incomplete answer. Try again later."
