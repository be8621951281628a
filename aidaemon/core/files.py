"""Writing a file so that a crash or a full disk leaves the old one or the new one."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, data: bytes, mode: int = 0o644) -> None:
    """A file that exists keeps its permissions, and a link keeps pointing at it."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        replace_in(folder, path.name, data, mode)
    finally:
        os.close(folder)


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
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
