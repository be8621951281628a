"""What a source holds, whether it is a download, a repository or a local folder."""

import asyncio
import gzip
import hashlib
import io
import lzma
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename

from aidaemon.core.errors import InvalidInput, NotFound, TooLarge
from aidaemon.core.folder import Folder
from aidaemon.features.installs.sources import checked_path
from aidaemon.skills.folders import MAIN, MAX_BYTES, Files

MAX_UNPACKED_BYTES = 100_000_000
MAX_ENTRIES = 20_000

_MAIN = re.compile(r"skill\.(?:md|markdown)(?:\.txt)?", re.IGNORECASE)
_JUNK = {".git", ".DS_Store", "__MACOSX", "__pycache__", "node_modules"}
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, OSError, ValueError, NotImplementedError, RecursionError),
)


@dataclass(frozen=True)
class FileTree:
    # By path. None for a link or a submodule, which is never followed.
    sizes: Mapping[str, int | None]
    read: Callable[[Sequence[str]], Awaitable[Files]]
    revision: str = ""
    # What its registry says against it.
    warnings: tuple[str, ...] = ()

    def under(self, folder: str) -> dict[str, str]:
        """Its paths, by what they are inside the folder."""
        start = f"{folder}/" if folder else ""
        return {
            path.removeprefix(start): path
            for path in self.sizes
            if path.startswith(start)
            and _JUNK.isdisjoint(path.split("/"))
            and not basename(path).startswith("._")
        }


def is_main(path: str) -> bool:
    return _MAIN.fullmatch(basename(path)) is not None


def in_memory(files: Files, revision: str) -> FileTree:
    async def read(paths: Sequence[str]) -> Files:
        return {path: files[path] for path in paths}

    return FileTree({path: len(data) for path, data in files.items()}, read, revision)


def downloaded(data: bytes, promised: str = "") -> FileTree:
    digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
    if promised and promised.lower() != digest:
        raise InvalidInput(
            f"The download's digest is {digest[:19]}, not the one that was promised. It was "
            "changed or damaged. Try again later, or tell its publisher."
        )
    return in_memory(_unarchive(data) if is_archive(data) else {MAIN: data}, digest)


def on_disk(root: Path) -> FileTree:
    if root.is_file():
        if not is_main(root.name):
            file = root.resolve()
            return downloaded(Folder(file.parent, str(file.parent)).read(file.name, MAX_BYTES))
        root = root.parent
    if not root.is_dir():
        raise NotFound(f"There is no file or folder {root}. Check the path.")
    folder = Folder(root, str(root))
    sizes: dict[str, int | None] = {}
    for path, info in folder.files(skipped=(".git", ".venv", "node_modules")):
        sizes[path] = info.st_size if stat.S_ISREG(info.st_mode) else None
        if len(sizes) > 5 * MAX_ENTRIES:
            raise TooLarge(f"{root} holds too many files to search. Name the skill's own folder.")

    async def read(paths: Sequence[str]) -> Files:
        return await asyncio.to_thread(lambda: {p: folder.read(p, MAX_BYTES) for p in paths})

    return FileTree(sizes, read)


def is_archive(data: bytes) -> bool:
    """By content, since neither a URL's ending nor a server's content type can be relied on."""
    is_tar = data[257:263] in (b"ustar\0", b"ustar ")
    return is_tar or data.startswith((b"PK\3\4", b"PK\5\6", b"\x1f\x8b"))


def _unarchive(data: bytes) -> Files:
    """Nothing is written to disk, so no entry can escape even before it is checked."""
    files: dict[str, bytes] = {}
    try:
        for name, content in _zip(data) if data.startswith(b"PK") else _tar(data):
            if (path := checked_path(name)) in files:
                raise InvalidInput(f"The archive holds {path!a} twice. Use another source.")
            files[path] = content
    except _DAMAGE:
        raise InvalidInput("The archive is damaged or cut short. Download it again.") from None
    return files


def _zip(data: bytes) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = archive.infolist()
        _check_totals(len(entries), sum(entry.file_size for entry in entries))
        for entry in entries:
            checked_path(entry.filename)
            if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
                raise _not_a_file(entry.filename)
            if entry.flag_bits & 1:
                raise InvalidInput("The archive has a password, so it can't be reviewed.")
            # The other methods can't be made to stop at the size that an entry declares.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InvalidInput("The archive is compressed in an unusual way. Use a plain zip.")
            if not entry.filename.endswith(("/", "\\")):
                with archive.open(entry) as file:
                    yield entry.filename, file.read(entry.file_size + 1)


def _tar(data: bytes) -> Iterator[tuple[str, bytes]]:
    if data.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(data)) as stream:
            data = stream.read(MAX_UNPACKED_BYTES + 1)
        _check_totals(0, len(data))
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        total = 0
        for count, entry in enumerate(archive, 1):
            # A sparse entry is larger than the bytes that it takes.
            _check_totals(count, total := total + entry.size)
            checked_path(entry.name)
            if entry.isreg() and (file := archive.extractfile(entry)):
                yield entry.name, file.read()
            elif not entry.isdir():
                raise _not_a_file(entry.name)


def _check_totals(count: int, size: int) -> None:
    if count > MAX_ENTRIES or size > MAX_UNPACKED_BYTES:
        raise TooLarge(
            f"The archive is too large unpacked: the limits are {MAX_UNPACKED_BYTES // 10**6} MB "
            f"and {MAX_ENTRIES:,} entries. Use one that holds only the skill."
        )


def _not_a_file(name: str) -> InvalidInput:
    return InvalidInput(f"The archive's {name[:100]!a} is a link or a device. Use another source.")
