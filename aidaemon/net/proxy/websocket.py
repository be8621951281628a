"""Replaces within the messages of a WebSocket (RFC 6455) that uses no extensions."""

import os
import struct

from aidaemon.net.proxy.replacer import Replacer
from aidaemon.net.proxy.streams import ByteStream

_FINAL = _MASKED = 0x80
_CONTROL = 0x08
_MAX_CONTROL = 125
_PIECE = 65_536


async def copy_frames(
    source: ByteStream, sink: ByteStream, data: Replacer, control: Replacer
) -> None:
    """A long frame goes on as several, so that none is held whole."""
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
