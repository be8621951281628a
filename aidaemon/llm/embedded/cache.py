"""The model folder. A file appears in it whole or not at all."""

import fcntl
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from aidaemon.core.errors import ModelError
from aidaemon.core.files import sync, try_lock
from aidaemon.llm.embedded.protocol import Report


def fetched(
    best_first: Sequence[Path], fetch: Callable[[Path], Path], report: Report, what: str, size: str
) -> Path:
    """The first of these files that is there, or else the one that `fetch` makes in a folder."""
    folder = best_first[0].parent
    try:
        if found := next(filter(Path.is_file, best_first), None):
            return found
        with workspace(folder, report) as scratch:
            # Another process may have fetched it while this one waited for the lock.
            return next(filter(Path.is_file, best_first), None) or publish(fetch(scratch), folder)
    except OSError as error:
        raise ModelError(
            f"Could not store the embedded {what} in {folder}: {error}. "
            f"Make sure that the folder is writable and has {size} free."
        ) from error


@contextmanager
def workspace(cache_dir: Path, report: Report) -> Iterator[Path]:
    """An empty folder for unfinished files, held by one process at a time."""
    cache_dir.mkdir(parents=True, exist_ok=True)
    with (cache_dir / ".lock").open("w") as lock:
        if not try_lock(lock):
            report("Waiting for another process that is fetching a model.")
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
