"""Decides where one job's connections may go, makes them, and keeps the record."""

import asyncio
import os
import re
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import h11

from aidaemon.core.errors import InvalidInput
from aidaemon.net.addresses import IPAddress, Policy
from aidaemon.net.lookup import Resolver, look_up
from aidaemon.net.proxy.certificates import Certificates
from aidaemon.net.proxy.permit import HostPort, Patterns, Permit, Secret, Traffic
from aidaemon.net.proxy.streams import ByteStream, Plain, Tls
from aidaemon.net.proxy.upstream import Upstream, choose
from aidaemon.net.proxy.wire import Refusal

MAX_NOTES = 20
_CONNECT_SECS = 30
_NEXT_ADDRESS_SECS = 4
_LOCAL_NAME = re.compile(r"[^.]+|.*\.(localhost|localdomain|local|internal|lan|home|home\.arpa)")

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")

T = TypeVar("T")
# Connects to the background job that listens on a port, if there is one that may be reached.
Nearby = Callable[[int], Awaitable[socket.socket | None]]


@dataclass
class Link:
    place: HostPort
    stream: ByteStream
    # Set if the stream ends at a proxy, which takes requests with whole URLs.
    forwarder: Upstream | None = None
    has_answered: bool = False


@dataclass
class Dialer:
    """One job's connections have it in common."""

    permit: Permit
    _policy: Policy
    _resolver: Resolver | None
    certificates: Certificates
    traffic: Traffic
    _nearby: Nearby | None = None

    def __post_init__(self) -> None:
        self.hosts = Patterns(self.permit.hosts)
        self.trusted = Policy(self.permit.trusted)
        # Held while a large upload is in memory.
        self.uploading = asyncio.Lock()
        # The Basic credentials last sent, which a later answer may repeat.
        self.credentials: dict[bytes, bytes] = {}
        # Look-ups run in threads that the whole daemon shares.
        self._looking = asyncio.Semaphore(2)
        self._found: dict[str, list[IPAddress]] = {}

    def secrets_for(self, place: HostPort) -> list[Secret]:
        return [secret for secret in self.permit.secrets if Patterns(secret.hosts).match(*place)]

    def is_listed(self, place: HostPort) -> bool:
        """Whether an owner has allowed this name, wherever it leads."""
        return self._policy.lists(*place) or self.trusted.lists(*place)

    async def connect(self, place: HostPort, *, plain: bool = False) -> Link:
        """Raises Refusal. `plain` says that the caller will speak HTTP without TLS."""
        # A secret that is meant for the machine's own port must not go to a job that has taken it.
        may_be_job = place.host in _LOOPBACK and not self.secrets_for(place)
        if may_be_job and self._nearby and (connection := await self._nearby(place.port)):
            return Link(place, Plain(connection))
        if not self.hosts.match(*place):
            note(self.traffic.refused, place.pattern)
            raise Refusal(
                403, f"This job may not reach {place.pattern}. Ask for that host to be approved."
            )
        found = await self._look_up(place.host)
        upstream = choose(self.permit.upstream, place, found, plain)
        addresses = await self._permitted(place, found, upstream)
        with _explained(f"The proxy for {place}" if upstream else str(place)):
            async with asyncio.timeout(_CONNECT_SECS):
                if upstream:
                    link = await self._through(upstream, place, plain)
                else:
                    link = Link(place, await _dial(addresses, place.port))
        self.traffic.reached = True
        if self.permit.secrets and not self.secrets_for(place):
            note(self.traffic.unswapped, place.pattern)
        return link

    async def secure(self, stream: ByteStream, place: HostPort) -> ByteStream:
        """Start TLS with the real server, and check its certificate. Raises Refusal."""
        with _explained(str(place)):
            files = (self.permit.ca_file, self.permit.client_certificate)
            context = await asyncio.to_thread(self.certificates.client, *files)
            async with asyncio.timeout(_CONNECT_SECS):
                return await Tls.start(stream, context, place.host)

    async def _look_up(self, host: str) -> list[IPAddress]:
        if host not in self._found:
            async with self._looking:
                if host not in self._found:
                    if not (found := await look_up(host, self._resolver)):
                        return []
                    self._found[host] = found
                    asyncio.get_running_loop().call_later(30, self._found.pop, host, None)
        return self._found[host]

    async def _permitted(
        self, place: HostPort, found: list[IPAddress], upstream: Upstream | None
    ) -> list[IPAddress]:
        policies = (self._policy, self.trusted)
        if not found:
            if not upstream:
                raise Refusal(502, f"{place.host} was not found. Check the name.")
            if not _LOCAL_NAME.fullmatch(place.host) or self.is_listed(place):
                return []
        permitted = [a for a in found if any(p.permits(*place, a) for p in policies)]
        # Mirrors serve their files under a second name.
        for name, port in self.trusted.names:
            if len(permitted) < len(found) and port in (None, place.port):
                vouched = await self._look_up(name)
                permitted = [a for a in found if a in permitted or a in vouched]
        # A proxy picks for itself among the addresses.
        if permitted and (not upstream or permitted == found):
            return permitted
        note(self.traffic.private, str(place))
        raise Refusal(
            403,
            f"{place} is not at a public address. To reach it, an owner adds it to "
            "network.allow_hosts in the config.",
        )

    async def _through(self, upstream: Upstream, place: HostPort, plain: bool) -> Link:
        stream = await _dial(await self._look_up(upstream.place.host), upstream.place.port)
        try:
            if upstream.scheme == "https":
                stream = await self.secure(stream, upstream.place)
            if plain and upstream.speaks_http:
                return Link(place, stream, upstream)
            await upstream.tunnel(stream, place)
        except BaseException:
            stream.close()
            raise
        return Link(place, stream)


def note(record: list[T], item: T) -> None:
    if len(record) < MAX_NOTES and item not in record:
        record.append(item)


async def _dial(addresses: Sequence[IPAddress], port: int) -> ByteStream:
    failure = OSError()
    # The families take turns, as one of them may lead nowhere.
    ranks = {a: sum(b.version == a.version for b in addresses[:n]) for n, a in enumerate(addresses)}
    queue = sorted(addresses, key=ranks.__getitem__)
    for address in queue:
        try:
            async with asyncio.timeout(None if address == queue[-1] else _NEXT_ADDRESS_SECS):
                return await _dial_one(address, port)
        except OSError as error:
            failure = error
    raise failure


async def _dial_one(address: IPAddress, port: int) -> ByteStream:
    connection = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    stream = Plain(connection)
    try:
        await asyncio.get_running_loop().sock_connect(connection, (str(address), port))
    except BaseException:
        stream.close()
        raise
    return stream


@contextmanager
def _explained(who: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise Refusal(504, f"{who} did not answer in time.") from None
    except ssl.SSLCertVerificationError:
        why = "has a certificate that is expired, untrusted or for another name"
        raise Refusal(502, f"{who} {why}.") from None
    except ssl.SSLError:
        raise Refusal(502, f"{who} could not set up a secure connection.") from None
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else "no connection"
        raise Refusal(502, f"{who} could not be reached ({reason}).") from None
    except h11.RemoteProtocolError:
        raise Refusal(502, f"{who} sent a broken answer.") from None
    except InvalidInput as error:
        raise Refusal(502, str(error)) from None
