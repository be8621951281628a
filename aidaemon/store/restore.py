"""Puts a backup back, and notes that in the database, so that nothing is done twice."""

import gzip
import io
import json
import os
import secrets
import shutil
import sqlite3
import tarfile
import time
import zlib
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from sqlite3 import Connection
from typing import IO

from aidaemon.config.load import Config
from aidaemon.core import trees
from aidaemon.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from aidaemon.core.files import sync
from aidaemon.core.turns import Turn
from aidaemon.store import lock, notes, swap, turns
from aidaemon.store.backup import (
    FORMAT,
    LIBRARY,
    MANIFEST,
    PERSONA,
    failed,
    require_intact,
    saved_folders,
    saved_persona,
)
from aidaemon.store.database import FILE_NAME
from aidaemon.store.migrate import migrate

_SIDE_FILES = ("-wal", "-shm", "-journal")
_AT, _UNSETTLED = "restored/at", "restored/unsettled"


def put_back(config: Config, source: Path) -> list[Path]:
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
            return _replace(source, state / FILE_NAME, _places(config))
    except OSError as error:
        raise failed("Nothing was restored", error) from error


def clear_cut_off(config: Config) -> None:
    """Delete what a killed restore had unpacked. Call with the lock held and any swap finished."""
    with suppress(OSError):
        _discard(*map(_unpacked, (config.state_dir / FILE_NAME, *_places(config).values())))


def last_at(db: Connection) -> float:
    """0 if this database was never restored."""
    return float(notes.get(db, _AT) or 0)


def is_unsettled(db: Connection) -> bool:
    return bool(notes.get(db, _UNSETTLED))


def take_unfinished(db: Connection) -> list[Turn]:
    """Cancels their approvals and withdraws the questions. The caller ends the turns."""
    notes.put(db, _UNSETTLED, "")
    unfinished = "SELECT id FROM turns WHERE status IN ('open', 'waiting') ORDER BY seq"
    db.execute(f"DELETE FROM outbox WHERE turn_id IN ({unfinished})")
    db.execute("UPDATE approvals SET status = 'cancelled' WHERE status = 'pending'")
    return [turn for (key,) in db.execute(unfinished).fetchall() if (turn := turns.get(db, key))]


def first_telling(db: Connection, account: str) -> bool:
    """True once for each account and restore."""
    key = f"restored/told/{account}"
    told = notes.get(db, key)
    notes.put(db, key, str(last_at(db)))
    return told != str(last_at(db))


def _places(config: Config) -> dict[str, Path]:
    """Of all but the database, by their names in the archive."""
    persona = saved_persona(config) or config.state_dir.resolve() / PERSONA
    return saved_folders(config) | {PERSONA: persona}


def _unpacked(place: Path) -> Path:
    """Beside its place, since a rename can't cross file systems."""
    return place.with_name(f".{place.name}.restoring")


def _replace(source: Path, database: Path, places: dict[str, Path]) -> list[Path]:
    new = {place: _unpacked(place) for place in (database, *places.values())}
    for name in (LIBRARY, PERSONA):
        places[name].parent.mkdir(parents=True, exist_ok=True)
    _discard(*new.values())
    try:
        _unpack(source, new[database], {name: new[p] for name, p in places.items()})
        new[places[LIBRARY]].mkdir(0o700, exist_ok=True)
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
            require_intact(connection)
            migrate(connection)
            notes.put(connection, _AT, str(time.time()))
            notes.put(connection, _UNSETTLED, "yes")
    except sqlite3.Error as error:
        raise InvalidInput(
            f"The database in {source} is damaged: {error}. Use another backup. "
            "Nothing was changed."
        ) from error


def _discard(database: Path, *others: Path) -> None:
    for suffix in ("", *_SIDE_FILES):
        Path(f"{database}{suffix}").unlink(missing_ok=True)
    for path in others:
        trees.remove(path)


def _unpack(source: Path, database: Path, places: Mapping[str, Path]) -> None:
    """Makes the database and those of the places that it holds, and writes nowhere else."""
    try:
        with gzip.open(source) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            _check_manifest(tar)
            _extract(tar, database, places)
            # The checksum is compared only at the very end.
            while stream.read(2**20):
                pass
        if not database.exists():
            raise ValueError("it holds no database")
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise InvalidInput(
            f"{source} is damaged, or is not from `aidaemon backup`: {error}. "
            "Use another backup. Nothing was changed."
        ) from error


def _check_manifest(tar: tarfile.TarFile) -> None:
    first = tar.next()
    if not (first and first.name == MANIFEST and first.isfile()):
        raise ValueError("it has no manifest")
    manifest = json.loads(_content(tar, first).read(10_000))
    found = manifest.get("aidaemon_backup") if isinstance(manifest, dict) else None
    if not isinstance(found, int):
        raise ValueError("its manifest names no format")
    if found > FORMAT:
        raise InvalidInput(
            f"The backup has format {found}, from a newer aidaemon; this one reads up to "
            f"{FORMAT}. Upgrade aidaemon. Nothing was changed."
        )


def _extract(tar: tarfile.TarFile, database: Path, places: Mapping[str, Path]) -> None:
    roots = {
        (name, tarfile.REGTYPE if name == PERSONA else tarfile.DIRTYPE): path
        for name, path in places.items()
    }
    roots[FILE_NAME, tarfile.REGTYPE] = database
    # Entries go only into folders made here, so none is ever written through a link.
    folders: dict[PurePosixPath, tuple[Path, int]] = {}
    while member := tar.next():
        name = PurePosixPath(member.name)
        if name.parent in folders and name.name != "..":
            path = folders[name.parent][0] / name.name
        elif root := roots.get((member.name, member.type)):
            path = root
        else:
            raise ValueError(
                f"{member.name!r} lies outside the library, the homes and the workspaces"
            )
        if os.path.lexists(path):
            raise ValueError(f"{member.name!r} is in it twice")
        if member.isdir():
            path.mkdir(0o700)
            folders[name] = (path, member.mode)
        elif member.issym():
            path.symlink_to(member.linkname)
        elif member.isfile():
            with path.open("xb", buffering=2**16) as file:
                path.chmod(0o600 if path == database else member.mode & 0o777)
                shutil.copyfileobj(_content(tar, member), file)
                file.flush()
                with suppress(OverflowError):
                    os.utime(file.fileno(), (member.mtime, member.mtime))
                os.fsync(file.fileno())
        else:
            raise ValueError(f"{member.name!r} is not a file, a folder or a link")
    for path, mode in reversed(folders.values()):
        sync(path)
        path.chmod(mode & 0o777)


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    return tar.extractfile(member) or io.BytesIO()
