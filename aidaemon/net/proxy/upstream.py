"""Going out through the proxy that this machine has to use."""

import base64
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_network
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

import h11

from aidaemon.net.addresses import IPAddress, literal
from aidaemon.net.proxy.permit import HostPort
from aidaemon.net.proxy.streams import ByteStream
from aidaemon.net.proxy.wire import Headers, Refusal, Wire

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True)
class Upstream:
    scheme: str
    place: HostPort
    user: bytes = field(repr=False)
    password: bytes = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "Upstream":
        with suppress(ValueError, KeyError):
            url = urlsplit(text if "://" in text else f"http://{text}")
            place = HostPort.parse(url.netloc.rpartition("@")[2], _PORTS[url.scheme])
            user, password = (unquote_to_bytes(part or "") for part in (url.username, url.password))
            return cls(url.scheme, place, user, password)
        raise Refusal(502, "This machine's proxy setting is not an http, https or socks5 URL.")

    @property
    def speaks_http(self) -> bool:
        return self.scheme.startswith("http")

    @property
    def token(self) -> bytes:
        return base64.b64encode(self.user + b":" + self.password) if self.user else b""

    @property
    def headers(self) -> Headers:
        return [(b"Proxy-Authorization", b"Basic " + self.token)] if self.token else []

    async def tunnel(self, stream: ByteStream, place: HostPort) -> None:
        """By name, since such proxies commonly filter by name and refuse bare addresses."""
        await (self._connect if self.speaks_http else self._socks)(stream, place)

    async def _connect(self, stream: ByteStream, place: HostPort) -> None:
        wire, target = Wire(stream, serving=False), str(place).encode()
        headers = [(b"Host", target), *self.headers]
        await wire.send(h11.Request(method="CONNECT", target=target, headers=headers))
        await wire.send(h11.EndOfMessage())
        while not isinstance(answer := await wire.receive(), h11.Response):
            if not isinstance(answer, h11.InformationalResponse):
                raise ConnectionResetError
        if answer.status_code >= 300:
            raise refused(place, answer.status_code)
        wire.detach()

    async def _socks(self, stream: ByteStream, place: HostPort) -> None:
        """RFC 1928, with the passwords of RFC 1929."""
        await stream.write(b"\5\2\0\2" if self.user else b"\5\1\0")
        _, method = await stream.read_exactly(2)
        if method == 2:
            await stream.write(b"\1" + _counted(self.user) + _counted(self.password))
            _, method = await stream.read_exactly(2)
        if method:
            raise refused(place, 407)
        if address := literal(place.host):
            host = (b"\1" if address.version == 4 else b"\4") + address.packed
        else:
            host = b"\3" + _counted(place.host.encode())
        await stream.write(b"\5\1\0" + host + struct.pack("!H", place.port))
        _, failure, _, kind, length = await stream.read_exactly(5)
        if failure:
            raise refused(place, failure)
        await stream.read_exactly({1: 3, 4: 15}.get(kind, length) + 2)


def refused(place: HostPort, status: int) -> Refusal:
    why = "wants a valid password" if status == 407 else f"answered with code {status}"
    return Refusal(502, f"{place} was not reached: the proxy that this machine uses {why}.")


def choose(
    given: str, place: HostPort, addresses: Sequence[IPAddress], plain: bool
) -> Upstream | None:
    settings = getproxies_environment()
    # Another machine's loopback is not the one that was allowed.
    if not given and any(address.is_loopback for address in addresses):
        return None
    url = given or settings.get("http" if plain else "https") or settings.get("all")
    exceptions = re.findall(r"[^\s,]+", settings.get("no", "").lower())
    if not url or any(_covers(entry, place, addresses) for entry in exceptions):
        return None
    return Upstream.parse(url)


def _covers(entry: str, place: HostPort, addresses: Sequence[IPAddress]) -> bool:
    with suppress(ValueError):
        block = ip_network(entry, strict=False)
        return any(address in block for address in addresses)
    ending = "." + entry.lstrip("*.")
    return entry == "*" or f".{place.host}".endswith(ending) or f".{place}".endswith(ending)


def _counted(data: bytes) -> bytes:
    return bytes([len(data[:255])]) + data[:255]
