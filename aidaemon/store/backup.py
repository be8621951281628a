"""Saves the database and the library to one file, and puts them back."""

import os
import secrets
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from aidaemon.config.load import Config
from aidaemon.core.errors import Conflict, Forbidden, InvalidInput, NotFound, StorageError
from aidaemon.core.files import sync
from aidaemon.store import archive, lock, swap
from aidaemon.store.database import FILE_NAME, integrity_problems
from aidaemon.store.migrate import migrate

_SIDE_FILES = ("-wal", "-shm", "-journal")


def back_up(config: Config, target: Path) -> Path:
    """Safe beside a running daemon. In a folder, the file is named after the time."""
    try:
        if target.is_dir():
            target /= f"aidaemon-backup-{time.strftime('%Y%m%d-%H%M%S')}.tar.gz"
        if os.path.lexists(target):
            raise Conflict(f"{target} exists already. Name another file, or a folder.")
        _write_backup(config, target.resolve())
    except OSError as error:
        raise _failed(f"{target} was not written", error) from error
    return target


def _write_backup(config: Config, target: Path) -> None:
    swap.finish(config.state_dir)
    database = config.state_dir / FILE_NAME
    if not database.exists():
        raise NotFound(f"There is no database in {config.state_dir}. Is this the right config?")
    partial = target.with_name(f".{secrets.token_hex(6)}.partial")
    # The library may be a folder that holds these too.
    without = {path.resolve() for path in (partial, config.state_dir, config.path) if path}
    try:
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=config.state_dir) as scratch:
            _snapshot(database, Path(scratch, FILE_NAME))
            partial.touch(0o600, exist_ok=False)
            with partial.open("wb") as out:
                archive.pack(out, Path(scratch, FILE_NAME), config.library_dir.resolve(), without)
        sync(partial)
        partial.rename(target)
    finally:
        partial.unlink(missing_ok=True)


def _snapshot(database: Path, copy: Path) -> None:
    try:
        with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(copy)) as still:
            live.backup(still)
            _check(still)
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
            return _replace(source, state / FILE_NAME, library)
    except OSError as error:
        raise _failed("Nothing was restored", error) from error


def _replace(source: Path, database: Path, library: Path) -> list[Path]:
    # Each is made beside its place, since a rename can't cross file systems.
    new_database, new_library = (p.with_name(f".{p.name}.restoring") for p in (database, library))
    library.parent.mkdir(parents=True, exist_ok=True)
    _discard(new_database, new_library)
    try:
        archive.unpack(source, new_database, new_library)
        _bring_up_to_date(new_database, source)
        mark = f".before-restore-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        # The log goes with the old database: it may hold its last writes, and would ruin the new.
        old = [(database, suffix) for suffix in ("", *_SIDE_FILES)] + [(library, "")]
        aside = [(Path(f"{path}{end}"), Path(f"{path}{mark}{end}")) for path, end in old]
        aside = [move for move in aside if os.path.lexists(move[0])]
        swap.swap(database.parent, [*aside, (new_database, database), (new_library, library)])
    finally:
        # While the journal is there, the next start needs these to finish.
        if not (database.parent / swap.JOURNAL).exists():
            _discard(new_database, new_library)
    return [kept for _, kept in aside if kept.name.endswith(mark)]


def _bring_up_to_date(database: Path, source: Path) -> None:
    try:
        with closing(sqlite3.connect(database, isolation_level=None)) as connection:
            _check(connection)
            migrate(connection)
    except sqlite3.Error as error:
        raise InvalidInput(
            f"The database in {source} is damaged: {error}. Use another backup. "
            "Nothing was changed."
        ) from error


def _check(connection: sqlite3.Connection) -> None:
    if problems := integrity_problems(connection):
        raise sqlite3.DatabaseError(problems[0])


def _discard(database: Path, library: Path) -> None:
    for suffix in ("", *_SIDE_FILES):
        Path(f"{database}{suffix}").unlink(missing_ok=True)
    for folder, _, _ in os.walk(library):
        Path(folder).chmod(0o700)
    shutil.rmtree(library, ignore_errors=True)


def _failed(outcome: str, error: OSError) -> StorageError:
    where = f" ({error.filename})" if error.filename else ""
    return StorageError(
        f"{outcome}: {error.strerror or error}{where}. Check the path, its permissions, and that "
        "the disk has room."
    )
