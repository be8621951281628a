"""One HTTP request on its way out, and the answer on its way back."""

import asyncio
import zlib
from contextlib import AsyncExitStack, suppress

import h11

from aidaemon.net.proxy import bodies, upstream
from aidaemon.net.proxy.dialer import Dialer, Link, note
from aidaemon.net.proxy.permit import HostPort
from aidaemon.net.proxy.replacer import Replacer
from aidaemon.net.proxy.streams import race, splice
from aidaemon.net.proxy.swap import Swap, encoding_for, in_json, masks
from aidaemon.net.proxy.wire import Headers, Refusal, Wire, header, without

# A body up to this size is held until its new length is known.
SMALL_BODY = 512 * 1024
# Many servers refuse an upload without a length, so a longer one is swapped only this far.
MAX_SWAPPED_UPLOAD = 16 * 1024 * 1024
_MAX_CREDENTIALS = 32
_LENGTH, _CHUNKED = b"content-length", b"transfer-encoding"
_ONE_HOP = (b"connection", b"keep-alive", b"proxy-connection", b"upgrade", b"te", b"trailer")


class HttpExchange:
    def __init__(
        self, dialer: Dialer, client: Wire, link: Link, request: h11.Request, target: bytes
    ) -> None:
        self._dialer, self._client, self._link = dialer, client, link
        self._server = Wire(link.stream, serving=False)
        self._method, self._target = request.method, target
        self._headers: Headers = request.headers.raw_items()
        place = link.place
        if not header(self._headers, b"host"):
            self._headers = [(b"Host", place.pattern.encode()), *without(self._headers, b"host")]
        secrets = dialer.secrets_for(place)
        # A server that many sites share picks among them by the Host header, or by a whole URL.
        named = _named(header(self._headers, b"host"), place)
        self._swap = Swap(
            dialer.permit.secrets,
            secrets if named == place and target.startswith(b"/") else [],
            lambda name: note(dialer.traffic.withheld, (name, (named or place).pattern)),
        )
        self._masks = masks(secrets)
        if link.forwarder and link.forwarder.token:
            # Proxies quote the request on their error pages.
            self._masks[link.forwarder.token] = b"hidden"
        self._is_masked = bool(secrets or self._masks)
        self._has_secrets = bool(secrets)

    async def run(self) -> bool:
        """Whether both connections can take another request."""
        head = self._request_head()
        if await race(self._answer(), self._ask(head)):
            await self._switch()
            return False
        if self._client.http.their_state is h11.SEND_BODY:
            await self._client.stream.linger()
        states = {*self._client.http.states.values(), *self._server.http.states.values()}
        return states == {h11.DONE} and not self._server.http.trailing_data[0]

    def _request_head(self) -> h11.Request:
        reads = self._method in (b"GET", b"HEAD")
        if self._has_secrets and self._dialer.permit.only_reads and not reads:
            raise Refusal(403, f"This job may only read from {self._link.place}.")
        headers = without(self._headers, *_ONE_HOP, b"proxy-authorization", b"expect")
        if header(headers, _CHUNKED):
            headers = without(headers, _LENGTH)
        upgrade = header(self._headers, b"upgrade")
        # No other protocol could be searched for secrets.
        if upgrade.lower() == b"websocket" or (upgrade and not self._is_masked):
            headers += [(b"Connection", header(self._headers, b"connection") or b"Upgrade")]
            headers += [(b"Upgrade", upgrade)]
        if self._is_masked:
            headers = without(headers, b"accept-encoding", b"sec-websocket-extensions")
            headers.append((b"Accept-Encoding", b"identity"))
        headers = [(k, v if k.lower() == b"host" else self._swap.header(v)) for k, v in headers]
        target = self._swap.target(self._target)
        if forwarder := self._link.forwarder:
            if not target.startswith(b"/"):
                raise Refusal(400, "The request must name a path, not another URL.")
            authority = str(self._link.place).removesuffix(":80")
            target, headers = f"http://{authority}".encode() + target, headers + forwarder.headers
        if self._has_secrets:
            known = self._dialer.credentials
            self._masks |= known | self._swap.credentials
            known |= self._swap.credentials
            for token in list(known)[:-_MAX_CREDENTIALS]:
                del known[token]
        try:
            return h11.Request(method=self._method, target=target, headers=headers)
        except h11.LocalProtocolError:
            # Its message would quote the value.
            raise Refusal(
                400, "The secret has a line break or outer spaces, so no header can hold it."
            ) from None

    async def _ask(self, head: h11.Request) -> bool:
        """Send the request. It returns only if the client hangs up."""
        if self._client.http.they_are_waiting_for_100_continue:
            await self._client.send(h11.InformationalResponse(status_code=100, headers=[]))
        headers, body = head.headers.raw_items(), self._client.body()
        encoding = encoding_for(header(headers, b"content-type"))
        length = int(header(headers, _LENGTH) or 0)
        async with AsyncExitStack() as held:
            is_readable = header(headers, b"content-encoding") in (b"", b"identity")
            if is_readable and length and self._swap.given:
                if length > SMALL_BODY:
                    await held.enter_async_context(self._dialer.uploading)
                body, length = await bodies.measured(
                    body, length, MAX_SWAPPED_UPLOAD, lambda: self._swap.filler(encoding)
                )
                headers = _with_length(headers, length)
                head = h11.Request(method=head.method, target=head.target, headers=headers)
            elif is_readable:
                body = bodies.replaced(body, self._swap.filler(encoding))
            is_heard = await self._tell(head)
            async for piece in body:
                is_heard = is_heard and await self._tell(h11.Data(piece))
            if is_heard:
                await self._tell(h11.EndOfMessage())
        if await self._client.stream.peek():
            await asyncio.Future()
        return False

    async def _tell(self, event: h11.Event) -> bool:
        """A server that has stopped listening may still have answered."""
        with suppress(OSError):
            await self._server.send(event)
            return True
        return False

    async def _answer(self) -> bool:
        """Pass the answer on. True if it switches protocols."""
        if self._link.has_answered and not await self._link.stream.peek():
            # It gave up an idle connection just now. Clients retry after that, but not after a 502.
            raise ConnectionResetError
        self._link.has_answered = True
        try:
            while isinstance(head := await self._server.receive(), h11.InformationalResponse):
                if head.status_code == 101:
                    headers = self._masked(head.headers.raw_items())
                    await self._client.send(
                        h11.InformationalResponse(
                            status_code=101, reason=b"Switching Protocols", headers=headers
                        )
                    )
                    return True
            if not isinstance(head, h11.Response):
                raise ConnectionResetError
            await self._pass_on(head)
        except (h11.ProtocolError, zlib.error, OSError):
            raise Refusal(502, f"{self._link.place} sent a broken answer, or none.") from None
        return False

    async def _pass_on(self, head: h11.Response) -> None:
        if head.status_code == 407 and self._link.forwarder:
            raise upstream.refused(self._link.place, 407)
        headers, body = without(head.headers.raw_items(), *_ONE_HOP), self._server.body()
        if header(headers, _CHUNKED):
            headers = without(headers, _LENGTH, _CHUNKED)
        if self._is_masked and self._method != b"HEAD" and head.status_code not in (204, 304):
            headers, body = await self._masked_body(headers, body)
        headers = self._masked(headers)
        is_last = head.http_version < b"1.1" or self._client.http.their_state is h11.SEND_BODY
        if is_last or b"close" in header(head.headers.raw_items(), b"connection").lower():
            headers.append((b"Connection", b"close"))
        reason = self._masker().whole(head.reason)
        await self._client.send(
            h11.Response(status_code=head.status_code, reason=reason, headers=headers)
        )
        async for piece in body:
            if piece:
                await self._client.send(h11.Data(piece))
        await self._client.send(h11.EndOfMessage())

    async def _masked_body(
        self, headers: Headers, body: bodies.Body
    ) -> tuple[Headers, bodies.Body]:
        encoding, length = header(headers, b"content-encoding").lower(), header(headers, _LENGTH)
        if encoding in (b"gzip", b"x-gzip", b"deflate"):
            headers, body = without(headers, b"content-encoding"), bodies.inflated(body)
        elif encoding not in (b"", b"identity"):
            why = "compressed its answer, unasked, in a way that can't be checked for secrets"
            raise Refusal(502, f"{self._link.place} {why}.")
        elif length and int(length) <= SMALL_BODY:
            body, size = await bodies.measured(body, int(length), SMALL_BODY, self._masker)
            return _with_length(headers, size), body
        return without(headers, _LENGTH), bodies.replaced(body, self._masker())

    async def _switch(self) -> None:
        client, server = self._client.detach(), self._server.detach()
        if not self._is_masked:
            await splice(client, server)
            return
        # Messages have no content type, and nearly all that carry a token are JSON.
        await race(
            bodies.copy_frames(client, server, self._swap.filler(in_json), Replacer({})),
            bodies.copy_frames(server, client, self._masker(), self._masker()),
        )

    def _masker(self) -> Replacer:
        return Replacer(self._masks, escaped=True)

    def _masked(self, headers: Headers) -> Headers:
        mask = self._masker().whole
        return [(mask(k), v if k.lower() == _LENGTH else mask(v)) for k, v in headers]


def _named(host: bytes, place: HostPort) -> HostPort | None:
    with suppress(ValueError):
        return HostPort.parse(host.decode("ascii"), place.port)
    return None


def _with_length(headers: Headers, length: int) -> Headers:
    return [(k, b"%d" % length if k.lower() == _LENGTH else v) for k, v in headers]
