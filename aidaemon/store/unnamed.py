"""Large files that leave nothing behind if the process is killed while it writes them."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_PARTIAL = ".aidaemon-{}.partial"


def is_partial(path: Path) -> bool:
    return path.match(_PARTIAL.format("*"))


@contextmanager
def named_at_last(target: Path) -> Iterator[IO[bytes]]:
    """A private file that becomes `target` if the block ends well."""
    folder = os.open(target.parent, os.O_PATH)
    partial = target.with_name(_PARTIAL.format(secrets.token_hex(6)))
    _sweep(target.parent)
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


def _sweep(folder: Path) -> None:
    """One that is locked is still being written."""
    for partial in folder.glob(_PARTIAL.format("*")):
        with suppress(OSError), partial.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            partial.unlink()
