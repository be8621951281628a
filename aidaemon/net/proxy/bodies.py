"""Message bodies as they pass, a piece at a time."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable

from aidaemon.net.proxy.replacer import Replacer

Body = AsyncIterator[bytes]

_PIECE = 65_536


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
