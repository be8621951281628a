"""Saves the database, the library, homes and workspaces to one file, and puts them back."""

import os
import secrets
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from aidaemon.config.load import Config
from aidaemon.core import trees
from aidaemon.core.errors import Conflict, Forbidden, InvalidInput, NotFound, StorageError
from aidaemon.core.text import clip, well_formed
from aidaemon.store import archive, homes, lock, restored, swap, unnamed, workspaces
from aidaemon.store.database import FILE_NAME, integrity_problems
from aidaemon.store.migrate import migrate
from aidaemon.store.packing import Tree

_LIBRARY = "library"
_SIDE_FILES = ("-wal", "-shm", "-journal")


def back_up(config: Config, target: Path, warn: Callable[[str], None]) -> Path:
    """Safe beside a running daemon. In a folder, the file is named after the time."""
    try:
        if target.is_dir():
            target /= f"aidaemon-backup-{time.strftime('%Y%m%d-%H%M%S')}.tar.gz"
        if os.path.lexists(target):
            raise Conflict(f"{target} exists already. Name another file, or a folder.")
        _write_backup(config, target.resolve(), warn)
    except OSError as error:
        raise _failed(f"{target} was not written", error) from error
    return target


def _folders(config: Config) -> dict[str, Path]:
    """By their names in the archive."""
    state = config.state_dir
    kept = {name: (state / name).resolve() for name in (homes.FOLDER, workspaces.FOLDER)}
    return {_LIBRARY: config.library_dir.resolve()} | kept


def _trees(config: Config, warn: Callable[[str], None]) -> list[Tree]:
    folders = _folders(config)
    # The library may be a folder that holds these too.
    without = {path.resolve() for path in (config.state_dir, config.path) if path}
    without |= set(folders.values())

    def skips(path: Path) -> bool:
        return (
            path in without
            or unnamed.is_partial(path)
            or homes.is_cache(folders[homes.FOLDER], path)
        )

    def refuse(path: Path, error: OSError) -> None:
        raise OSError(error.errno, error.strerror or str(error), str(path))

    def go_on(path: Path, error: OSError) -> None:
        # Programs write the other folders, and none of them may keep a backup from being made.
        warn(f"Not saved whole: {clip(well_formed(str(path)), 300)}: {error.strerror or error}.")

    return [
        Tree(name, root, skips, refuse if name == _LIBRARY else go_on)
        for name, root in folders.items()
    ]


def _write_backup(config: Config, target: Path, warn: Callable[[str], None]) -> None:
    swap.finish(config.state_dir)
    database = config.state_dir / FILE_NAME
    if not database.exists():
        raise NotFound(f"There is no database in {config.state_dir}. Is this the right config?")
    # Earlier versions made their copy in such a folder, and left it there when killed.
    for left in config.state_dir.glob(".backup-*"):
        trees.remove(left)
    with _snapshot(database) as copy, unnamed.named_at_last(target) as out:
        archive.pack(out, copy, _trees(config, warn), config.state_dir)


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
            _check(live)
            live.backup(still)
    except sqlite3.Error as error:
        raise StorageError(
            f"The database {database} can't be copied: {error}. Check that the disk has room. "
            "If it is damaged, put back an earlier backup with `aidaemon restore FILE`."
        ) from error


def restore(config: Config, source: Path) -> list[Path]:
    """Returns where the things that it replaced are kept."""
    state, library = config.state_dir.resolve(), config.library_dir.resolve()
    if not source.exists():
        raise NotFound(f"There is no file {source}. Name one that `aidaemon backup` made.")
    if any(path and path.resolve().is_relative_to(library) for path in (state, config.path)):
        raise InvalidInput(
            f"The library {library} holds the state folder or the config, so it can't be "
            "replaced. Give skills.dir a folder of its own."
        )
    if state.exists() and state.stat().st_uid != os.geteuid():
        raise Forbidden(f"{state} is another user's, who could not read the result. Run as them.")
    if holder := lock.holder(state):
        raise Conflict(
            f"aidaemon is running, as process {holder.pid}. Stop it first, as with `systemctl "
            "--user stop aidaemon`. Nothing was changed."
        )
    try:
        with lock.hold(state, transient=True):
            swap.finish(state)
            return _replace(source, state / FILE_NAME, _folders(config))
    except OSError as error:
        raise _failed("Nothing was restored", error) from error


def clear_cut_off_restore(config: Config) -> None:
    """Delete what a killed restore had unpacked. Call with the lock held and any swap finished."""
    with suppress(OSError):
        _discard(*map(_unpacked, (config.state_dir / FILE_NAME, *_folders(config).values())))


def _unpacked(place: Path) -> Path:
    """Beside its place, since a rename can't cross file systems."""
    return place.with_name(f".{place.name}.restoring")


def _replace(source: Path, database: Path, folders: dict[str, Path]) -> list[Path]:
    new = {place: _unpacked(place) for place in (database, *folders.values())}
    folders[_LIBRARY].parent.mkdir(parents=True, exist_ok=True)
    _discard(*new.values())
    try:
        archive.unpack(source, new[database], {name: new[p] for name, p in folders.items()})
        new[folders[_LIBRARY]].mkdir(0o700, exist_ok=True)
        # What an older backup knows nothing of stays as it is.
        arriving = [(made, place) for place, made in new.items() if made.exists()]
        _bring_up_to_date(new[database], source)
        mark = f".before-restore-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        # The log goes with the old database: it may hold its last writes, and would ruin the new.
        old = [(database, suffix) for suffix in _SIDE_FILES] + [(p, "") for _, p in arriving]
        aside = [(Path(f"{path}{end}"), Path(f"{path}{mark}{end}")) for path, end in old]
        aside = [move for move in aside if os.path.lexists(move[0])]
        swap.swap(database.parent, [*aside, *arriving])
    finally:
        # While the journal is there, the next start needs these to finish.
        if not (database.parent / swap.JOURNAL).exists():
            _discard(*new.values())
    return [kept for _, kept in aside if kept.name.endswith(mark)]


def _bring_up_to_date(database: Path, source: Path) -> None:
    try:
        with closing(sqlite3.connect(database, isolation_level=None)) as connection:
            _check(connection)
            migrate(connection)
            restored.mark(connection, time.time())
    except sqlite3.Error as error:
        raise InvalidInput(
            f"The database in {source} is damaged: {error}. Use another backup. "
            "Nothing was changed."
        ) from error


def _check(connection: sqlite3.Connection) -> None:
    if problems := integrity_problems(connection):
        raise sqlite3.DatabaseError(problems[0])


def _discard(database: Path, *folders: Path) -> None:
    for suffix in ("", *_SIDE_FILES):
        Path(f"{database}{suffix}").unlink(missing_ok=True)
    for folder in folders:
        trees.remove(folder)


def _failed(outcome: str, error: OSError) -> StorageError:
    where = f" ({error.filename})" if error.filename else ""
    return StorageError(
        f"{outcome}: {error.strerror or error}{where}. Check the path, its permissions, and that "
        "the disk has room."
    )
