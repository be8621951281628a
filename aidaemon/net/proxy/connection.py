"""One connection from a job, from its first byte to its last."""

import asyncio
import base64
import hmac
import re
from contextlib import closing, suppress

import h11

from aidaemon.net.proxy.dialer import Dialer, Link
from aidaemon.net.proxy.exchange import HttpExchange
from aidaemon.net.proxy.permit import HostPort
from aidaemon.net.proxy.streams import ByteStream, Tls, speaks_first, splice
from aidaemon.net.proxy.wire import Refusal, Wire, header

_FIRST_REQUEST_SECS = 30
_SNIFF_SECS = 1
_TLS_HANDSHAKE = b"\x16"
_URL = re.compile(rb"(https?)://(?:[^/?#]*@)?([^/?#]+)([^#]*).*", re.I)
_REQUEST_LINE = re.compile(rb"[A-Z-]{3,20} [^ \r\n]+ HTTP/1\.[01]\r?\n")
_UNFINISHED_LINE = re.compile(rb"[A-Z-]{1,20}( [^ \r\n]*( [HTP/1.0]{0,8}\r?)?)?")


class JobConnection:
    def __init__(self, dialer: Dialer, client: ByteStream) -> None:
        self._dialer, self._client = dialer, client

    async def as_proxy(self, password: str) -> None:
        wire = Wire(self._client, serving=True)
        link, origin = None, None
        try:
            async with asyncio.timeout(_FIRST_REQUEST_SECS):
                request = await _next_request(wire)
            if request:
                _check_password(request, password)
            while request:
                if request.method == b"CONNECT":
                    await self._connect(wire, _place(request.target, 443))
                    return
                if not (url := _URL.fullmatch(request.target)):
                    raise Refusal(400, "This is a proxy. Send it CONNECT, or a whole http(s) URL.")
                is_plain = url[1].lower() == b"http"
                place = _place(url[2], 80 if is_plain else 443)
                if not link or origin != (is_plain, place):
                    if link:
                        link.stream.close()
                    link = await self._dialer.connect(place, plain=is_plain)
                    origin = (is_plain, place)
                    if not is_plain:
                        link.stream = await self._dialer.secure(link.stream, place)
                target = url[3] if url[3].startswith(b"/") else b"/" + url[3]
                request = await self._exchange(wire, link, request, target)
        except Refusal as refusal:
            await wire.refuse(refusal)
        finally:
            if link:
                link.stream.close()

    async def as_server(self, place: HostPort) -> None:
        """For a program that takes us for the server itself."""
        try:
            link = await self._dialer.connect(place, plain=place.port == 80)
        except Refusal as refusal:
            await _turn_away(self._client, refusal)
            return
        with closing(link.stream):
            await self._carry(link)

    async def _connect(self, wire: Wire, place: HostPort) -> None:
        async for _ in wire.body():
            pass
        # Proxies commonly refuse tunnels to port 80, and forward requests instead.
        link = await self._dialer.connect(place, plain=place.port == 80)
        with closing(link.stream):
            await wire.send(h11.Response(status_code=200, reason=b"Connected", headers=[]))
            wire.detach()
            await self._carry(link)

    async def _carry(self, link: Link) -> None:
        client = self._client
        if link.forwarder:
            await self._relay(client, link)
            return
        if not self._dialer.secrets_for(link.place) or not await speaks_first(client, link.stream):
            await splice(client, link.stream)
            return
        if (await client.peek()).startswith(_TLS_HANDSHAKE):
            context = await asyncio.to_thread(self._dialer.certificates.server, link.place.host)
            client = await Tls.start(client, context)
            try:
                link.stream = await self._dialer.secure(link.stream, link.place)
            except Refusal as refusal:
                await _turn_away(client, refusal)
                return
        if await speaks_first(client, link.stream) and await _is_http(client):
            await self._relay(client, link)
        else:
            await splice(client, link.stream)

    async def _relay(self, client: ByteStream, link: Link) -> None:
        wire = Wire(client, serving=True)
        try:
            request = await _next_request(wire)
            while request:
                if request.method == b"CONNECT":
                    raise Refusal(405, f"{link.place} can't be used as a proxy.")
                request = await self._exchange(wire, link, request, request.target)
        except Refusal as refusal:
            await wire.refuse(refusal)

    async def _exchange(
        self, wire: Wire, link: Link, request: h11.Request, target: bytes
    ) -> h11.Request | None:
        """Gives the next request. When the server hangs up we do too, so clients reconnect."""
        if await HttpExchange(self._dialer, wire, link, request, target).run():
            wire.http.start_next_cycle()
            if wire.http.trailing_data[0] or await speaks_first(wire.stream, link.stream):
                return await _next_request(wire)
        await wire.stream.finish()
        return None


async def _next_request(wire: Wire) -> h11.Request | None:
    try:
        event = await wire.receive()
    except h11.RemoteProtocolError as error:
        raise Refusal(error.error_status_hint, "That is not a valid HTTP/1.1 request.") from None
    return event if isinstance(event, h11.Request) else None


def _check_password(request: h11.Request, password: str) -> None:
    scheme, _, token = header(request.headers.raw_items(), b"proxy-authorization").partition(b" ")
    expected = base64.b64encode(f"job:{password}".encode())
    if scheme.lower() != b"basic" or not hmac.compare_digest(token.strip(), expected):
        raise Refusal(407, "Use the proxy URL in HTTPS_PROXY whole, with its password.")


def _place(authority: bytes, default_port: int) -> HostPort:
    try:
        return HostPort.parse(authority.decode("ascii"), default_port)
    except ValueError:
        raise Refusal(400, "The request names no valid host.") from None


async def _is_http(client: ByteStream) -> bool:
    """Reads no further than it must, and puts that back."""
    start = b""
    with suppress(TimeoutError):
        async with asyncio.timeout(_SNIFF_SECS):
            while more := await client.read():
                start += more
                if len(start) > 65_536 or not _UNFINISHED_LINE.fullmatch(start):
                    break
    client.unread(start)
    return bool(_REQUEST_LINE.match(start))


async def _turn_away(client: ByteStream, refusal: Refusal) -> None:
    """Only a client that speaks HTTP can be told why."""
    if await _is_http(client):
        wire = Wire(client, serving=True)
        with suppress(Refusal):
            await _next_request(wire)
        await wire.refuse(refusal)
