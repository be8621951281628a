"""Writing a file so that a crash or a full disk leaves the old one or the new one; and locks."""

import fcntl
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any


@contextmanager
def opened(path: Path | str, flags: int = os.O_RDONLY, folder: int | None = None) -> Iterator[int]:
    """A descriptor, which is closed afterwards."""
    descriptor = os.open(path, flags, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes, mode: int = 0o644) -> None:
    """A file that exists keeps its permissions, and a link keeps pointing at it."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with opened(path.parent) as folder:
        replace_in(folder, path.name, data, mode)


def replace_in(folder: int, name: str, data: bytes, mode: int = 0o644) -> None:
    """By the folder's descriptor. A write that fails leaves nothing of itself."""
    partial = f".{secrets.token_hex(6)}.partial"
    handle = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
    try:
        with os.fdopen(handle, "wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(handle, stat.S_IMODE(os.lstat(name, dir_fd=folder).st_mode))
            file.write(data)
            file.flush()
            os.fsync(handle)
        os.rename(partial, name, src_dir_fd=folder, dst_dir_fd=folder)
        os.fsync(folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial, dir_fd=folder)


def sync(path: Path) -> None:
    """A file's content, or a folder's names."""
    with opened(path) as handle:
        os.fsync(handle)


def try_lock(file: int | IO[Any], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
