"""The model folder. A file appears in it whole or not at all."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aidaemon.core.files import sync
from aidaemon.llm.embedded.protocol import Notice, Report


@contextmanager
def workspace(cache_dir: Path, report: Report) -> Iterator[Path]:
    """An empty folder for unfinished files, held by one process at a time."""
    cache_dir.mkdir(parents=True, exist_ok=True)
    with (cache_dir / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            report(Notice("Waiting for another process that is fetching a model."))
            fcntl.flock(lock, fcntl.LOCK_EX)
        scratch = cache_dir / "partial"
        shutil.rmtree(scratch, ignore_errors=True)  # Left by a process that was killed.
        scratch.mkdir()
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def publish(finished: Path, cache_dir: Path) -> Path:
    sync(finished)  # Or a power cut could keep the name and lose the contents.
    return finished.replace(cache_dir / finished.name)
