"""Message bodies and WebSocket frames as they pass, a piece at a time."""

import asyncio
import os
import struct
import zlib
from collections.abc import AsyncIterator, Callable

from aidaemon.net.proxy.replacer import Replacer
from aidaemon.net.proxy.streams import ByteStream

Body = AsyncIterator[bytes]

_PIECE = 65_536
_FINAL = _MASKED = 0x80
_CONTROL = 0x08
_MAX_CONTROL = 125


async def replaced(body: Body, replacer: Replacer) -> Body:
    async for piece in body:
        yield replacer.feed(piece)
    yield replacer.whole(b"")


async def measured(
    body: Body, length: int, window: int, replacer: Callable[[], Replacer]
) -> tuple[Body, int]:
    """Replace in about the first `window` bytes, and tell the new length before any is sent."""
    start = bytearray()
    async for piece in body:
        start += piece
        if window <= len(start) < length:
            break

    # Twice over, because the result may be far larger than what is kept.
    async def pieces() -> Body:
        for offset in range(0, len(start), _PIECE):
            if offset:
                await asyncio.sleep(0)
            yield bytes(start[offset : offset + _PIECE])

    async def result() -> Body:
        async for piece in replaced(pieces(), replacer()):
            yield piece
        start.clear()
        async for piece in body:
            yield piece

    size = sum([len(piece) async for piece in replaced(pieces(), replacer())])
    return result(), length - len(start) + size


async def inflated(body: Body) -> Body:
    """From gzip or zlib, in pieces of a bounded size. Raises zlib.error."""
    inflater = None
    async for data in body:
        while data:
            if not inflater or inflater.eof:
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            while True:
                yield (piece := inflater.decompress(data, _PIECE))
                await asyncio.sleep(0)
                data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                if inflater.eof or len(piece) < _PIECE:
                    break
    if inflater and not inflater.eof:
        raise zlib.error("cut short")


async def copy_frames(
    source: ByteStream, sink: ByteStream, data: Replacer, control: Replacer
) -> None:
    """RFC 6455, without extensions. A long frame goes on as several, so that none is held whole."""
    while await source.peek():
        first, second = await source.read_exactly(2)
        left = second & 0x7F
        if left > _MAX_CONTROL:
            left = int.from_bytes(await source.read_exactly(2 if left == 126 else 8))
        key = await source.read_exactly(4) if second & _MASKED else b""
        if first & _CONTROL:
            if left > _MAX_CONTROL:
                return
            payload = control.whole(_xor(await source.read_exactly(left), key))
            await sink.write(_frame(first, payload[:_MAX_CONTROL], bool(key)))
            continue
        kind = first & ~_FINAL
        while True:
            piece = _xor(await source.read_exactly(min(left, _PIECE)), key)
            left -= len(piece)
            final = 0 if left else first & _FINAL
            await sink.write(_frame(kind | final, data.feed(piece, last=bool(final)), bool(key)))
            kind = 0
            if not left:
                break


def _frame(first: int, payload: bytes, masked: bool) -> bytes:
    size, flag, key = len(payload), _MASKED * masked, os.urandom(4 * masked)
    if size <= _MAX_CONTROL:
        head = struct.pack("!BB", first, flag | size)
    elif size < 65_536:
        head = struct.pack("!BBH", first, flag | 126, size)
    else:
        head = struct.pack("!BBQ", first, flag | 127, size)
    return head + key + _xor(payload, key)


def _xor(data: bytes, key: bytes) -> bytes:
    if not key:
        return data
    pad = (key * (len(data) // 4 + 1))[: len(data)]
    return (int.from_bytes(data) ^ int.from_bytes(pad)).to_bytes(len(data))
