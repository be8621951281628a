"""The backup file: a .tar.gz that holds a manifest, the database and some folders."""

import gzip
import io
import json
import os
import shutil
import tarfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from aidaemon.core.errors import InvalidInput
from aidaemon.core.files import sync
from aidaemon.store.packing import Packer, Tree

# Format 1 had the library as its only folder.
FORMAT = 2

_MANIFEST, _DATABASE = "manifest.json", "aidaemon.db"


def pack(out: IO[bytes], database: IO[bytes], trees: Sequence[Tree], scratch: Path) -> None:
    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=6) as tar:
        manifest = json.dumps({"aidaemon_backup": FORMAT}).encode()
        header = tarfile.TarInfo(_MANIFEST)
        header.size = len(manifest)
        tar.addfile(header, io.BytesIO(manifest))
        header, info = tarfile.TarInfo(_DATABASE), os.fstat(database.fileno())
        header.size, header.mtime, header.mode = info.st_size, int(info.st_mtime), 0o600
        tar.addfile(header, database)
        for tree in trees:
            Packer(tar, tree, scratch).pack()


def unpack(archive: Path, database: Path, folders: Mapping[str, Path]) -> None:
    """Makes the database and those of the folders that it holds, and writes nowhere else."""
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            _check_manifest(tar)
            _extract(tar, database, folders)
            # The checksum is compared only at the very end.
            while stream.read(2**20):
                pass
        if not database.exists():
            raise ValueError("it holds no database")
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise InvalidInput(
            f"{archive} is damaged, or is not from `aidaemon backup`: {error}. "
            "Use another backup. Nothing was changed."
        ) from error


def _check_manifest(tar: tarfile.TarFile) -> None:
    first = tar.next()
    if not (first and first.name == _MANIFEST and first.isfile()):
        raise ValueError("it has no manifest")
    manifest = json.loads(_content(tar, first).read(10_000))
    found = manifest.get("aidaemon_backup") if isinstance(manifest, dict) else None
    if not isinstance(found, int):
        raise ValueError("its manifest names no format")
    if found > FORMAT:
        raise InvalidInput(
            f"The backup has format {found}, from a newer aidaemon; this one reads up to "
            f"{FORMAT}. Upgrade aidaemon. Nothing was changed."
        )


def _extract(tar: tarfile.TarFile, database: Path, places: Mapping[str, Path]) -> None:
    roots = {(name, tarfile.DIRTYPE): path for name, path in places.items()}
    roots[_DATABASE, tarfile.REGTYPE] = database
    # Entries go only into folders made here, so none is ever written through a link.
    folders: dict[PurePosixPath, tuple[Path, int]] = {}
    while member := tar.next():
        name = PurePosixPath(member.name)
        if name.parent in folders and name.name != "..":
            path = folders[name.parent][0] / name.name
        elif root := roots.get((member.name, member.type)):
            path = root
        else:
            raise ValueError(
                f"{member.name!r} lies outside the library, the homes and the workspaces"
            )
        if os.path.lexists(path):
            raise ValueError(f"{member.name!r} is in it twice")
        if member.isdir():
            path.mkdir(0o700)
            folders[name] = (path, member.mode)
        elif member.issym():
            path.symlink_to(member.linkname)
        elif member.isfile():
            with path.open("xb", buffering=2**16) as file:
                path.chmod(0o600 if path == database else member.mode & 0o777)
                shutil.copyfileobj(_content(tar, member), file)
                file.flush()
                with suppress(OverflowError):
                    os.utime(file.fileno(), (member.mtime, member.mtime))
                os.fsync(file.fileno())
        else:
            raise ValueError(f"{member.name!r} is not a file, a folder or a link")
    for path, mode in reversed(folders.values()):
        sync(path)
        path.chmod(mode & 0o777)


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return tar.extractfile(member) or io.BytesIO()
