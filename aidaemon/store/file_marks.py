"""Which files may hold a stranger's text. A mark on the file itself, a job could remove."""

import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection

from aidaemon.store.database import Database


class StoredFileMarks:
    def __init__(self, db: Database, state_dir: Path) -> None:
        self._db = db
        self._state_dir = Path(os.path.realpath(state_dir))
        self._writers: dict[Callable[[], Awaitable[None]], list[Path]] = {}

    @contextmanager
    def being_written(
        self, folders: Iterable[Path], catch_up: Callable[[], Awaitable[None]]
    ) -> Iterator[None]:
        self._writers[catch_up] = [folder.resolve() for folder in folders]
        try:
            yield
        finally:
            del self._writers[catch_up]

    async def under(self, *paths: Path) -> dict[Path, str]:
        for catch_up, folders in list(self._writers.items()):
            if _overlap(folders, paths):
                await catch_up()
        marks, lapsed = await self._db.read(self._under, paths)
        if lapsed:
            self._db.write_soon(_remove, lapsed)
        return marks

    async def put(self, marks: Mapping[Path, str]) -> None:
        if marks:
            await self._db.write(self._put, marks)

    def _under(
        self, db: Connection, paths: Iterable[Path]
    ) -> tuple[dict[Path, str], list[tuple[bytes, int]]]:
        marks, lapsed = {}, []
        for key in map(self._key, paths):
            rows = db.execute(
                "SELECT path, mark, written FROM file_marks"
                " WHERE path = ? OR path > ? AND path < ?",
                (key, key + b"/", key + b"0"),
            )
            for name, mark, written in rows:
                path = self._state_dir / os.fsdecode(name)
                # A project's file that a person has changed since is theirs.
                if (now := _changed_at(path)) and (now == written or not os.path.isabs(name)):  # noqa: PTH117
                    marks[path] = mark
                else:
                    lapsed.append((name, written))
        return marks, lapsed

    def _put(self, db: Connection, marks: Mapping[Path, str]) -> None:
        for path, mark in marks.items():
            if mark:
                row = (self._key(path), mark, _changed_at(path))
                db.execute("INSERT OR REPLACE INTO file_marks VALUES (?, ?, ?)", row)
            else:
                db.execute("DELETE FROM file_marks WHERE path = ?", (self._key(path),))

    def _key(self, path: Path) -> bytes:
        """From the state folder for what lies in it, since that can be restored elsewhere."""
        path = Path(os.path.realpath(path.parent), path.name)
        with suppress(ValueError):
            path = path.relative_to(self._state_dir)
        return os.fsencode(path)


def _overlap(folders: list[Path], paths: Iterable[Path]) -> bool:
    real = [path.resolve() for path in paths]
    return any(a.is_relative_to(b) or b.is_relative_to(a) for a in real for b in folders)


def _remove(db: Connection, lapsed: list[tuple[bytes, int]]) -> None:
    db.executemany("DELETE FROM file_marks WHERE path = ? AND written = ?", lapsed)


def _changed_at(path: Path) -> int:
    try:
        return path.lstat().st_ctime_ns
    except OSError:
        return 0
