"""Reads the parts of a tool's result. Like `connection`, it is imported on first use."""

import base64
from contextlib import suppress
from typing import Any

from mcp import types

from aidaemon.core.intake import read_json
from aidaemon.features.mcp.results import Blob, Output
from aidaemon.features.mcp.shapes import as_json

_TEXT_TYPES = ("text/", "application/json", "application/xml")


def output_of(result: types.CallToolResult) -> Output:
    parts = [_read(block) for block in result.content]
    lines = [part for part in parts if isinstance(part, str)]
    data = result.structured_content
    if data is not None and not _repeats(data, lines):
        text = as_json(data)
        for encoded in filter(None, map(_encoded, result.content[:100])):
            text = text.replace(as_json(encoded), '"(see below)"')
        lines.append(text)
    text, blobs = "\n".join(lines), tuple(part for part in parts if isinstance(part, Blob))
    if result.is_error:
        return Output(f"Error: {text or 'the tool failed.'}", "error", blobs)
    return Output(text, "ok", blobs)


def _read(block: types.ContentBlock) -> str | Blob:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        about = ", ".join(filter(None, [block.name, block.mime_type, block.description]))
        return f"[Link to {block.uri}: {about}]"
    part = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(part, types.TextResourceContents):
        return f"[{part.uri}]\n{part.text}"
    kind = part.mime_type or "application/octet-stream"
    try:
        data = base64.b64decode(_encoded(block))
    except ValueError:
        return f"[{kind}, left out: it is damaged]"
    if isinstance(part, types.BlobResourceContents) and kind.startswith(_TEXT_TYPES):
        with suppress(UnicodeDecodeError):
            return f"[{part.uri}]\n{data.decode()}"
    return Blob(kind, data)


def _encoded(block: types.ContentBlock) -> str:
    if isinstance(block, types.ImageContent | types.AudioContent):
        return block.data
    part = block.resource if isinstance(block, types.EmbeddedResource) else None
    return part.blob if isinstance(part, types.BlobResourceContents) else ""


def _repeats(data: Any, lines: list[str]) -> bool:
    """Servers are told to give it as text too. Their libraries wrap a bare value in one key."""
    values = list(map(_parsed, lines))
    bare = list(data.values()) if isinstance(data, dict) and len(data) == 1 else []
    return any(one in (*lines, *values, lines, values) for one in (data, *bare) if lines)


def _parsed(text: str) -> Any:
    try:
        return read_json(text)
    except ValueError:
        return text
