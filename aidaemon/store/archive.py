"""The backup file: a .tar.gz that holds a manifest, the database and the library."""

import gzip
import io
import json
import os
import shutil
import tarfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from aidaemon.core.errors import InvalidInput
from aidaemon.core.files import sync

FORMAT = 1

_MANIFEST, _DATABASE, _LIBRARY = "manifest.json", "aidaemon.db", "library"


def pack(out: IO[bytes], database: Path, library: Path, without: Collection[Path]) -> None:
    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=6) as tar:
        manifest = json.dumps({"aidaemon_backup": FORMAT}).encode()
        header = tarfile.TarInfo(_MANIFEST)
        header.size = len(manifest)
        tar.addfile(header, io.BytesIO(manifest))
        _add(tar, database, _DATABASE, ())
        _add(tar, library, _LIBRARY, without)


def _add(tar: tarfile.TarFile, path: Path, name: str, without: Collection[Path]) -> None:
    # A running daemon may take a file away at any moment.
    with suppress(FileNotFoundError):
        if path in without:
            return
        if path.is_symlink():
            tar.addfile(tar.gettarinfo(path, name))
        elif path.is_dir():
            tar.addfile(tar.gettarinfo(path, name))
            for entry in sorted(path.iterdir()):
                _add(tar, entry, f"{name}/{entry.name}", without)
        elif path.is_file():
            with path.open("rb") as file:
                header = tar.gettarinfo(arcname=name, fileobj=file)
                # A hard link is stored as a copy.
                header.type, header.linkname = tarfile.REGTYPE, ""
                header.size = os.fstat(file.fileno()).st_size
                tar.addfile(header, file)


def unpack(archive: Path, database: Path, library: Path) -> None:
    """Makes those two paths, and writes nowhere else."""
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            _check_manifest(tar)
            _extract(tar, database, library)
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


def _extract(tar: tarfile.TarFile, database: Path, library: Path) -> None:
    roots = {(_DATABASE, tarfile.REGTYPE): database, (_LIBRARY, tarfile.DIRTYPE): library}
    # Entries go only into folders made here, so none is ever written through a link.
    folders: dict[PurePosixPath, tuple[Path, int]] = {}
    while member := tar.next():
        name = PurePosixPath(member.name)
        if name.parent in folders and name.name != "..":
            path = folders[name.parent][0] / name.name
        elif root := roots.get((member.name, member.type)):
            path = root
        else:
            raise ValueError(f"{member.name!r} lies outside the library")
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
                os.fsync(file.fileno())
        else:
            raise ValueError(f"{member.name!r} is not a file, a folder or a link")
    if not folders:
        library.mkdir(0o700)
    for path, mode in reversed(folders.values()):
        sync(path)
        path.chmod(mode & 0o777)


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return tar.extractfile(member) or io.BytesIO()
