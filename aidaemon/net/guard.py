"""The one way to fetch a URL that a model, a page or a skill chose.

Errors quote nothing that a server sent, not even a redirect's host: the model trusts them.
"""

import asyncio
import os
import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from aidaemon.core.errors import AidaemonError, Forbidden, InvalidInput, TooLarge
from aidaemon.net.addresses import Address, Policy, parse_url
from aidaemon.net.lookup import Resolver, look_up

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_USER_AGENT = "Mozilla/5.0 (compatible; aidaemon)"

# Told the bytes so far, and the total if that is known.
Progress = Callable[[int, int | None], None]


class FetchError(AidaemonError):
    """The server could not be reached, or gave no usable answer."""

    code = "fetch_failed"


@dataclass(frozen=True)
class Response:
    # After redirects, and without any password.
    url: str
    status: int
    # Names match in any case.
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_worth_retrying(self) -> bool:
        return self.status == 429 or self.status >= 500

    @property
    def status_text(self) -> str:
        """With the standard's phrase, not the server's own."""
        with suppress(ValueError):
            return f"{self.status} {HTTPStatus(self.status).phrase}"
        return str(self.status)


class Fetcher:
    """Each fetch has its own connections, so none inherits another's cookies or permissions."""

    def __init__(self, allow_hosts: Iterable[str] = (), resolver: Resolver | None = None) -> None:
        self._allow_hosts = tuple(allow_hosts)
        self._policy = Policy(self._allow_hosts)
        self._resolver = resolver

    async def check(self, url: str) -> list[Address]:
        """Raise what `get` would for this address. It looks the name up, but doesn't connect."""
        target = parse_url(url)
        return await self._permitted(target, self._policy, _name(target))

    async def get(
        self,
        url: str,
        *,
        max_bytes: int,
        headers: Mapping[str, str] | None = None,
        timeout_secs: float = 30,
        trusted_hosts: Iterable[str] = (),
        progress: Progress | None = None,
        keep_https: bool = False,
    ) -> Response:
        """Any final status is returned. `trusted_hosts` adds to allow_hosts for this call."""
        target, sent = parse_url(url), dict(headers or {})
        policy = Policy((*self._allow_hosts, *trusted_hosts))
        first = who = _name(target)
        pinned = _Pinned()
        try:
            async with asyncio.timeout(timeout_secs), _session(pinned) as session:
                for _ in range(MAX_REDIRECTS + 1):
                    pinned.addresses = await self._permitted(target, policy, who)
                    async with session.get(target, headers=sent, allow_redirects=False) as answer:
                        location = answer.headers.get("Location")
                        if answer.status not in _REDIRECTS or not location:
                            body = await _read(answer, max_bytes, progress)
                            final = str(target.with_user(None))
                            return Response(final, answer.status, answer.headers, body)
                    previous, target = target, _redirected(target, location, first)
                    if keep_https and (previous.scheme, target.scheme) == ("https", "http"):
                        raise FetchError(f"{first} redirects from https to http. Use another URL.")
                    if (previous.scheme, _name(previous)) != (target.scheme, _name(target)):
                        # Any other header may be a credential.
                        sent = {k: v for k, v in sent.items() if k.lower() == "accept"}
                        who = f"The server that {first} redirects to"
        except TimeoutError:
            raise FetchError(
                f"{who} did not finish answering in {timeout_secs:g} seconds. Try again later."
            ) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise FetchError(f"{who} {_trouble(error)}") from error
        raise FetchError(f"{first} redirects more than {MAX_REDIRECTS} times. Try another URL.")

    async def _permitted(self, url: URL, policy: Policy, who: str) -> list[Address]:
        host = url.raw_host or ""
        found = await look_up(host, self._resolver)
        if not found:
            raise FetchError(f"{who} was not found. Check the name and this machine's connection.")
        if permitted := [a for a in found if policy.permits(host, url.port or 0, a)]:
            return permitted
        raise Forbidden(
            f"{who} is at {found[0]}, which is not a public address. To reach it, an owner adds "
            "it to network.allow_hosts in the config."
        )


class _Pinned(AbstractResolver):
    """Gives aiohttp the addresses that were checked, as a second look-up could give others."""

    addresses: Sequence[Address] = ()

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


def _session(resolver: _Pinned) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=resolver, use_dns_cache=False),
        headers={"User-Agent": _USER_AGENT},
        timeout=aiohttp.ClientTimeout(),
        # Real sites send security policies longer than the default 8 kB.
        max_field_size=65_536,
    )


def _name(url: URL) -> str:
    return url.host_port_subcomponent or ""


def _redirected(url: URL, location: str, who: str) -> URL:
    try:
        return parse_url(str(url.join(URL(location))))
    except (ValueError, InvalidInput):
        raise FetchError(f"{who} redirects to something other than an http(s) URL.") from None


async def _read(answer: aiohttp.ClientResponse, limit: int, progress: Progress | None) -> bytes:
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


def _trouble(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "has a certificate that is expired, untrusted or for another name. Check the URL."
    if isinstance(error, aiohttp.ClientSSLError):
        return "could not set up a secure connection. Check that it serves https."
    if isinstance(error, aiohttp.ClientConnectorError):
        reason = os.strerror(error.errno) if error.errno else "no connection"
        return f"could not be reached ({reason}). Check the URL, or try again later."
    return "sent a broken or incomplete answer. Try again later."
