"""Saves a manifest, the database, the persona, the library, homes and workspaces to one .tar.gz."""

import fcntl
import io
import json
import os
import secrets
import sqlite3
import stat
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from aidaemon.config.load import Config
from aidaemon.core import trees
from aidaemon.core.errors import Conflict, NotFound, StorageError
from aidaemon.core.text import clip, well_formed
from aidaemon.store import homes, swap, workspaces
from aidaemon.store.database import FILE_NAME, integrity_problems

# Format 1 had the library as its only folder, and format 2 had no persona.
FORMAT = 3
MANIFEST, LIBRARY, PERSONA = "manifest.json", "library", "persona.md"

_PARTIAL = ".aidaemon-{}.partial"
# What is deeper could not be made again by its path.
_MAX_DEPTH, _MAX_PATH_BYTES = 100, 3000
_CHUNK = 2**20
_SPARSE_FROM = 100 * _CHUNK
_ATTEMPTS = 3
# Without O_NONBLOCK, a file that has just become a named pipe would hang the open.
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def back_up(config: Config, target: Path, warn: Callable[[str], None]) -> Path:
    """Safe beside a running daemon. In a folder, the file is named after the time."""
    try:
        if target.is_dir():
            target /= f"aidaemon-backup-{time.strftime('%Y%m%d-%H%M%S')}.tar.gz"
        if os.path.lexists(target):
            raise Conflict(f"{target} exists already. Name another file, or a folder.")
        _write_backup(config, target.resolve(), warn)
    except OSError as error:
        raise failed(f"{target} was not written", error) from error
    return target


def saved_folders(config: Config) -> dict[str, Path]:
    """By their names in the archive."""
    state = config.state_dir
    kept = {name: (state / name).resolve() for name in (homes.FOLDER, workspaces.FOLDER)}
    return {LIBRARY: config.library_dir.resolve()} | kept


def saved_persona(config: Config) -> Path | None:
    """None if it is outside the state folder, as the config is, or goes with a saved folder."""
    path = config.persona_file.parent.resolve() / config.persona_file.name
    in_folder = any(map(path.is_relative_to, saved_folders(config).values()))
    return path if path.is_relative_to(config.state_dir.resolve()) and not in_folder else None


def require_intact(connection: sqlite3.Connection) -> None:
    if problems := integrity_problems(connection):
        raise sqlite3.DatabaseError(problems[0])


def failed(outcome: str, error: OSError) -> StorageError:
    where = f" ({error.filename})" if error.filename else ""
    return StorageError(
        f"{outcome}: {error.strerror or error}{where}. Check the path, its permissions, and that "
        "the disk has room."
    )


def _write_backup(config: Config, target: Path, warn: Callable[[str], None]) -> None:
    swap.finish(config.state_dir)
    database = config.state_dir / FILE_NAME
    if not database.exists():
        raise NotFound(f"There is no database in {config.state_dir}. Is this the right config?")
    # Earlier versions made their copy in such a folder, and left it there when killed.
    for left in config.state_dir.glob(".backup-*"):
        trees.remove(left)
    folders = saved_folders(config)
    # The library may be a folder that holds these too.
    without = {path.resolve() for path in (config.state_dir, config.path) if path}
    without |= set(folders.values())

    def skips(path: Path) -> bool:
        partial = path.match(_PARTIAL.format("*"))
        return path in without or partial or homes.is_cache(folders[homes.FOLDER], path)

    with (
        _snapshot(database) as copy,
        _named_at_last(target) as out,
        tarfile.open(fileobj=out, mode="w:gz", compresslevel=6) as tar,
    ):
        manifest = json.dumps({"aidaemon_backup": FORMAT}).encode()
        header = tarfile.TarInfo(MANIFEST)
        header.size = len(manifest)
        tar.addfile(header, io.BytesIO(manifest))
        header, info = tarfile.TarInfo(FILE_NAME), os.fstat(copy.fileno())
        header.size, header.mtime, header.mode = info.st_size, int(info.st_mtime), 0o600
        tar.addfile(header, copy)
        if (persona := saved_persona(config)) and persona.is_file():
            text, header = persona.read_bytes(), tarfile.TarInfo(PERSONA)
            header.size, header.mtime = len(text), int(persona.stat().st_mtime)
            tar.addfile(header, io.BytesIO(text))
        for name, root in folders.items():
            _Packer(tar, name, root, skips, warn, config.state_dir).pack()


@contextmanager
def _snapshot(database: Path) -> Iterator[IO[bytes]]:
    """The copy loses its name while it is still empty, so no kill can leave it behind."""
    handle, name = tempfile.mkstemp(prefix=".backup-", dir=database.parent)
    with os.fdopen(handle, "rb") as copy:
        try:
            still = sqlite3.connect(name)
        finally:
            Path(name).unlink()
        _copy(database, still)
        yield copy


def _copy(database: Path, still: sqlite3.Connection) -> None:
    try:
        with closing(still), closing(sqlite3.connect(database)) as live:
            still.execute("PRAGMA journal_mode = OFF")
            # In one transaction, so that the pages that are checked are those that are copied.
            live.execute("BEGIN")
            require_intact(live)
            live.backup(still)
    except sqlite3.Error as error:
        raise StorageError(
            f"The database {database} can't be copied: {error}. Check that the disk has room. "
            "If it is damaged, put back an earlier backup with `aidaemon restore FILE`."
        ) from error


@contextmanager
def _named_at_last(target: Path) -> Iterator[IO[bytes]]:
    """A private file that becomes `target` if the block ends well. A kill leaves nothing."""
    folder = os.open(target.parent, os.O_PATH)
    partial = target.with_name(_PARTIAL.format(secrets.token_hex(6)))
    for left in target.parent.glob(_PARTIAL.format("*")):
        # One that is locked is still being written.
        with suppress(OSError), left.open("r+b") as stale:
            fcntl.flock(stale, fcntl.LOCK_EX | fcntl.LOCK_NB)
            left.unlink()
    try:
        try:
            handle = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
        except OSError:
            # Some file systems, such as NFS and FAT, have no unnamed files. The next call sweeps.
            handle = os.open(partial, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
        with os.fdopen(handle, "wb") as file:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(handle)
            if partial.exists():
                partial.rename(target)
            else:
                os.link(f"/proc/self/fd/{handle}", target.name, dst_dir_fd=folder)
    finally:
        partial.unlink(missing_ok=True)
        os.close(folder)


@dataclass(frozen=True)
class _Packer:
    """Adds a folder, even one that a hostile program is changing meanwhile.

    Each name is opened from its folder's descriptor, so no link is ever followed.
    """

    tar: tarfile.TarFile
    name: str
    root: Path
    skips: Callable[[Path], bool]
    warn: Callable[[str], None]
    scratch: Path

    def pack(self) -> None:
        try:
            folder = os.open(self.root, _FLAGS | os.O_DIRECTORY)
        except FileNotFoundError:
            header = tarfile.TarInfo(self.name)
            header.type, header.mode = tarfile.DIRTYPE, 0o700
            self.tar.addfile(header)
        else:
            self._folder(folder, PurePosixPath())

    def _folder(self, folder: int, path: PurePosixPath) -> None:
        """Closes the descriptor."""
        try:
            self.tar.addfile(self._header(path, os.fstat(folder), tarfile.DIRTYPE))
            for name in sorted(os.listdir(folder)):
                if not self.skips(self.root / path / name):
                    self._entry(folder, path / name)
        finally:
            os.close(folder)

    def _entry(self, folder: int, path: PurePosixPath) -> None:
        # Only faults in reading are caught here. One in writing must end the backup.
        try:
            info = os.stat(path.name, dir_fd=folder, follow_symlinks=False)
            if len(path.parts) > _MAX_DEPTH or len(os.fsencode(path)) > _MAX_PATH_BYTES:
                raise OSError("it lies too deep")
            if stat.S_ISLNK(info.st_mode):
                link = os.readlink(path.name, dir_fd=folder)
            elif stat.S_ISDIR(info.st_mode) or stat.S_ISREG(info.st_mode):
                opened = os.open(path.name, _FLAGS, dir_fd=folder)
            else:
                return
        except FileNotFoundError:
            return
        except OSError as error:
            self._missed(path, error)
            return
        if stat.S_ISLNK(info.st_mode):
            header = self._header(path, info, tarfile.SYMTYPE)
            header.linkname = link
            self.tar.addfile(header)
        elif stat.S_ISDIR(os.fstat(opened).st_mode):
            self._folder(opened, path)
        else:
            try:
                self._file(opened, path)
            finally:
                os.close(opened)

    def _file(self, file: int, path: PurePosixPath) -> None:
        """By way of a copy, since a header states the size and the file may yet shrink."""
        info = os.fstat(file)
        if not stat.S_ISREG(info.st_mode):
            return
        if info.st_size > max(_SPARSE_FROM, 100 * 512 * info.st_blocks):
            self._missed(path, OSError("it is large, and nearly all holes"))
            return
        with tempfile.SpooledTemporaryFile(8 * _CHUNK, dir=str(self.scratch)) as copy:
            size = info.st_size
            for _ in range(_ATTEMPTS):
                copy.seek(0)
                while data := os.pread(file, min(_CHUNK, size - copy.tell()), copy.tell()):
                    copy.write(data)
                before, info = info, os.fstat(file)
                if (before.st_size, before.st_mtime_ns) == (info.st_size, info.st_mtime_ns):
                    break
                size = min(info.st_size, size + _SPARSE_FROM)
            else:
                self._missed(path, OSError("it kept changing, so its copy may be torn"))
            header = self._header(path, info, tarfile.REGTYPE)
            header.size = copy.tell()
            copy.seek(0)
            self.tar.addfile(header, copy)

    def _missed(self, path: PurePosixPath, error: OSError) -> None:
        whole, cause = str(self.root / path), error.strerror or str(error)
        if self.name == LIBRARY:
            raise OSError(error.errno, cause, whole)
        # Programs write the other folders, and none of them may keep a backup from being made.
        self.warn(f"Not saved whole: {clip(well_formed(whole), 300)}: {cause}.")

    def _header(self, path: PurePosixPath, info: os.stat_result, kind: bytes) -> tarfile.TarInfo:
        header = tarfile.TarInfo(str(self.name / path))
        header.type, header.mode, header.mtime = kind, info.st_mode & 0o777, int(info.st_mtime)
        return header
