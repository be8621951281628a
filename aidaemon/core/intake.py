"""Bounds what JSON from outside may cost. Parsed, a list of `[]` takes 25 times its size."""

import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import islice
from typing import Any

MAX_VALUES = 100_000
# For what is a long list by nature: embeddings, and a registry's index.
MAX_LISTED_VALUES = 1_000_000
MAX_MESSAGE_BYTES = 16_000_000
MAX_STREAM_BYTES = 100_000_000

# Something that each value has. A long number counts as several, since it is slow to convert.
_VALUE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[,\[{]|[0-9]{20}', re.DOTALL)
_EVENT_END = re.compile(rb"\n\r?\n|\r\r")


class Excessive(ValueError):
    """It was refused for its size, before it was parsed."""


def read_json(data: bytes | bytearray | str, most: int = MAX_VALUES, **options: Any) -> Any:
    """As `json.loads`, but whatever is wrong with the data is a ValueError."""
    text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
    if len(text) > most and any(islice(_VALUE.finditer(text), most, None)):
        raise Excessive(f"it has over {most:,} parts")
    try:
        return json.loads(text, **options)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


async def bound_response(response: Any) -> None:
    """A response hook for an httpx client whose library reads and parses bodies by itself.

    Every way of reading goes through `aiter_bytes`, which gives the bytes once decompressed.
    """
    unbounded = response.aiter_bytes
    is_stream = response.is_success and "json" not in response.headers.get("content-type", "")

    async def bounded(chunk_size: int | None = None) -> AsyncGenerator[bytes]:
        total = size = values = 0
        async with aclosing(unbounded(chunk_size)) as chunks:
            async for chunk in chunks:
                if is_stream and _EVENT_END.search(chunk):
                    size = values = 0
                total, size = total + len(chunk), size + len(chunk)
                values += sum(map(chunk.count, b",[{"))
                if (
                    total > MAX_STREAM_BYTES
                    or size > MAX_MESSAGE_BYTES
                    or values > MAX_LISTED_VALUES
                ):
                    raise Excessive("the answer is too large")
                yield chunk

    response.aiter_bytes = bounded
