"""HTTP/1.1 messages on a stream."""

from collections.abc import AsyncIterator
from contextlib import suppress

import h11

from aidaemon.net.proxy.streams import ByteStream

Headers = list[tuple[bytes, bytes]]

_MAX_HEAD = 128 * 1024


class Refusal(Exception):
    """Our own answer to a job. It quotes no server and no secret, as the model will read it."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Wire:
    def __init__(self, stream: ByteStream, *, serving: bool) -> None:
        self.stream = stream
        self.http = h11.Connection(h11.SERVER if serving else h11.CLIENT, _MAX_HEAD)

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.stream.read(65_536))
        return event

    async def body(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self.receive(), h11.Data):
            yield bytes(event.data)

    async def send(self, *events: h11.Event) -> None:
        await self.stream.write(b"".join(self.http.send(event) or b"" for event in events))

    def detach(self) -> ByteStream:
        """The stream, with whatever came after the last message put back."""
        self.stream.unread(self.http.trailing_data[0])
        return self.stream

    async def refuse(self, refusal: Refusal) -> None:
        """Answer, unless an answer has begun. For a CONNECT, clients show only the status line."""
        text = f"aidaemon: {refusal}".encode("ascii", "replace")
        headers = [
            (b"Content-Type", b"text/plain"),
            (b"Content-Length", b"%d" % (len(text) + 1)),
            (b"Connection", b"close"),
        ]
        if refusal.status == 407:
            headers.append((b"Proxy-Authenticate", b'Basic realm="aidaemon"'))
        # An answer to HEAD takes no body.
        with suppress(h11.LocalProtocolError):
            await self.send(h11.Response(status_code=refusal.status, reason=text, headers=headers))
            await self.send(h11.Data(text + b"\n"), h11.EndOfMessage())
        await self.stream.linger()


def header(headers: Headers, name: bytes) -> bytes:
    return b", ".join(value for key, value in headers if key.lower() == name)


def without(headers: Headers, *names: bytes) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in names]
