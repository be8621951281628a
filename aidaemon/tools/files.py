"""Tools for the files in the conversation's workspace."""

import asyncio
import uuid
from itertools import islice

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import Conflict, InvalidInput, NotFound
from aidaemon.core.folder import Folder
from aidaemon.core.text import page, well_formed
from aidaemon.core.tools import Arguments, Tool, ToolContext, ToolResult
from aidaemon.store.artifacts import Artifacts

_MAX_TEXT_BYTES = 50_000_000
_PAGE_CHARS = 30_000
_MAX_LISTED = 300
_SEND_FILE_ID = str(uuid.uuid5(uuid.NAMESPACE_URL, "aidaemon:tool:send_file"))


class PathArguments(Arguments):
    path: str


class ReadArguments(PathArguments):
    offset: int = 0


class WriteArguments(PathArguments):
    content: str


class EditArguments(PathArguments):
    old: str
    new: str


class ReadFile(Tool[ReadArguments]):
    name = "read_file"
    description = "Read a text file in the workspace, or list a folder."
    arguments = ReadArguments
    for_members = True

    def is_read_only(self, args: ReadArguments) -> bool:
        return True

    async def run(self, args: ReadArguments, context: ToolContext) -> ToolResult:
        return ToolResult(await asyncio.to_thread(_read, context.workspace, args))


class WriteFile(Tool[WriteArguments]):
    name = "write_file"
    description = "Create or replace a file in the workspace."
    arguments = WriteArguments
    for_members = True

    async def run(self, args: WriteArguments, context: ToolContext) -> ToolResult:
        data = well_formed(args.content).encode()
        await asyncio.to_thread(context.workspace.write, well_formed(args.path), data)
        return ToolResult(f"Wrote {len(data):,} bytes to {args.path}.")


class EditFile(Tool[EditArguments]):
    name = "edit_file"
    description = "Replace the one occurrence of `old` in a workspace file."
    arguments = EditArguments
    for_members = True

    async def run(self, args: EditArguments, context: ToolContext) -> ToolResult:
        await asyncio.to_thread(_edit, context.workspace, args)
        return ToolResult(f"Edited {args.path}.")


class SendFile(Tool[PathArguments]):
    name = "send_file"
    description = "Send a workspace file to the user."
    arguments = PathArguments
    for_members = True

    def __init__(self, artifacts: Artifacts) -> None:
        self._artifacts = artifacts

    def is_read_only(self, args: PathArguments) -> bool:
        return True

    async def run(self, args: PathArguments, context: ToolContext) -> ToolResult:
        keep, path = self._artifacts.keep, well_formed(args.path)
        artifacts = await asyncio.to_thread(keep, _SEND_FILE_ID, context.workspace, [path])
        return ToolResult(f"{artifacts[0].filename} goes out with your reply.", artifacts=artifacts)


def _read(workspace: Folder, args: ReadArguments) -> str:
    path = well_formed(args.path)
    inside = workspace.inside(path)
    if not inside.parts or (len(str(inside)) < 255 and (workspace.root / inside).is_dir()):
        files = islice(Folder(workspace.root / inside, workspace.title).files(), _MAX_LISTED)
        lines = [f"{name} ({info.st_size:,} bytes)" for name, info in files]
        more = ["There may be more. List a subfolder."] * (len(lines) == _MAX_LISTED)
        return "\n".join([*lines, *more]) or "No files."
    data = workspace.read(path, _MAX_TEXT_BYTES)
    try:
        return page(decode_text(data), args.offset, _PAGE_CHARS)
    except InvalidInput as error:
        raise InvalidInput(f"{path} can't be read as text. {error}") from None


def _edit(workspace: Folder, args: EditArguments) -> None:
    """Works on the bytes, so that the rest of the file stays exactly as it was."""
    path = well_formed(args.path)
    data = workspace.read(path, _MAX_TEXT_BYTES)
    old, new = well_formed(args.old).encode(), well_formed(args.new).encode()
    if not new.isascii() and data.decode(errors="ignore").encode() != data:
        raise InvalidInput(f"{path} is not UTF-8. Write the whole file anew, or keep to ASCII.")
    if b"\r\n" in data and b"\r" not in old + new:
        # The model was shown the file with plain line ends.
        old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")
    if not old or old not in data:
        raise NotFound(f"`old` is not in {path}, or that is not UTF-8. Read it, and copy exactly.")
    if (count := data.count(old)) > 1:
        raise Conflict(f"`old` is in {path} {count} times. Give more of the text around it.")
    workspace.write(path, data.replace(old, new))
