"""Tells whether a command would find the same files as before. Any of them may steer it."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

_MAX_ENTRIES = 20_000


def state_of(folders: Iterable[Path]) -> str:
    """It changes with any write, since a job can't set a ctime. Empty if it can't be told."""
    digest, count = hashlib.sha256(), 0
    pending = [os.fspath(folder) for folder in folders if os.path.lexists(folder)]
    try:
        while pending:
            if not os.path.isdir(folder := pending.pop()):  # noqa: PTH112
                digest.update(ascii((folder, Path(folder).stat().st_ctime_ns)).encode())
                continue
            with os.scandir(folder) as listing:
                for entry in listing:
                    if (count := count + 1) > _MAX_ENTRIES:
                        return ""
                    changed = entry.stat(follow_symlinks=False).st_ctime_ns
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                        # The sandbox's stand-ins come and go in it.
                        changed = 0
                    digest.update(ascii((entry.path, changed)).encode())
    except OSError:
        return ""
    return digest.hexdigest()
