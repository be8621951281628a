"""What a server's tool gave back, as the model gets it."""

import asyncio
import hashlib
import mimetypes
import uuid
import zlib
from dataclasses import dataclass, replace

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.images import fitted, is_image
from aidaemon.core.text import one_line
from aidaemon.core.tools import ToolContext, ToolResult
from aidaemon.core.trace import ToolOutcome
from aidaemon.engine.artifacts import Artifacts
from aidaemon.engine.space import Space

MARK = "mcp"

_PNG = b"\x89PNG\r\n\x1a\n"
_MOST_FILES = 8
_MOST_BYTES = 20_000_000
_COPIES_ID = str(uuid.uuid5(uuid.NAMESPACE_URL, "aidaemon:tool:mcp"))


@dataclass(frozen=True)
class Blob:
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Output:
    text: str
    outcome: ToolOutcome = "ok"
    blobs: tuple[Blob, ...] = ()


@dataclass(frozen=True)
class Results:
    artifacts: Artifacts
    space: Space

    async def of(self, output: Output, context: ToolContext) -> ToolResult:
        """A result holds one image. So each file is also saved, to be read, used or sent."""
        lines, image, room = [output.text], "", _MOST_BYTES
        for blob in output.blobs[:_MOST_FILES]:
            kind = one_line(blob.media_type, 100)
            if len(blob.data) > room:
                lines.append(f"[{kind}, left out: it is too large]")
                continue
            room -= len(blob.data)
            line = f"{kind}, {await self._saved(blob, context)}"
            if not image and is_image(blob.data):
                try:
                    image = await asyncio.to_thread(self._copy, blob)
                    line += ", and attached"
                except InvalidInput as error:
                    line += f". {error}"
            lines.append(f"[{line}]")
        if left_out := output.blobs[_MOST_FILES:]:
            lines.append(f"[{len(left_out)} more left out]")
        text = "\n".join(filter(None, lines)) or "Done, with no output."
        return ToolResult(text, output.outcome, untrusted=MARK, image_file=image)

    async def _saved(self, blob: Blob, context: ToolContext) -> str:
        name = await asyncio.to_thread(_name_for, blob)
        try:
            await self.space.write(context.actor, context.workspace, name, blob.data)
        except AidaemonError:
            # The call has had its effect, so its result must not become an error.
            return "not saved, since the workspace is full or can't be written"
        await replace(context, inherited_mark=MARK).mark_file(context.workspace.root / name)
        return f"saved in the workspace as {name}"

    def _copy(self, blob: Blob) -> str:
        return str(self.artifacts.set_aside(_COPIES_ID, fitted(_mended(blob.data)).data))


def _mended(data: bytes) -> bytes:
    """Browsers skip a PNG's optional chunk with a wrong checksum, so such files get about."""
    if not data.startswith(_PNG):
        return data
    kept, at = bytearray(_PNG), len(_PNG)
    while chunk := data[at : at + 12 + int.from_bytes(data[at : at + 4])]:
        at += len(chunk)
        if not chunk[4:5].islower() or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept += chunk
    return bytes(kept)


def _name_for(blob: Blob) -> str:
    suffix = mimetypes.guess_extension(blob.media_type) or ".bin"
    return f"mcp-{hashlib.sha256(blob.data).hexdigest()[:12]}{suffix}"
