"""Several renames that happen together or not at all, even across a crash."""

import fcntl
import json
import os
from collections.abc import Sequence
from pathlib import Path

from aidaemon.core.files import sync, write_atomically

JOURNAL = "restore-under-way.json"

Move = tuple[Path, Path]


def swap(state_dir: Path, moves: Sequence[Move]) -> None:
    """Each target must be free by the time that its move comes."""
    record = json.dumps([[str(source), str(target)] for source, target in moves])
    write_atomically(state_dir / JOURNAL, record.encode(), 0o600)
    finish(state_dir)


def finish(state_dir: Path) -> None:
    """Complete a swap that was begun, or undo it if it can't be. Call before using the state."""
    journal = state_dir / JOURNAL
    try:
        file = journal.open("rb")
    except FileNotFoundError:
        return
    with file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not journal.exists():
            return
        moves = [(Path(source), Path(target)) for source, target in json.load(file)]
        try:
            _move(moves)
        except OSError:
            _move([(target, source) for source, target in reversed(moves)])
            journal.unlink()
            raise
        journal.unlink()
        sync(state_dir)


def _move(moves: Sequence[Move]) -> None:
    for source, target in moves:
        if os.path.lexists(source) and not os.path.lexists(target):
            source.rename(target)
            sync(target.parent)
