"""One SQLite file, with one reader and one writer that commits in groups."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import aiosqlite

from aidaemon.core.errors import StorageError
from aidaemon.store import swap
from aidaemon.store.kept import Kept
from aidaemon.store.migrate import migrate

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Query = Callable[Concatenate[sqlite3.Connection, P], T]

FILE_NAME = "aidaemon.db"
IF_DAMAGED = "Put back a backup with `aidaemon restore FILE`, or move it aside to start afresh."
_DEFER_SECS = 1
_RETRY_SECS = 1


class _Connection(sqlite3.Connection):
    """Takes a Python function as a script, so that aiosqlite runs it on the connection's thread."""

    def executescript(self, script: str | Callable[[sqlite3.Connection], None]) -> sqlite3.Cursor:
        if isinstance(script, str):
            return super().executescript(script)
        script(self)
        return self.cursor()


async def _run(connection: aiosqlite.Connection, work: Callable[[sqlite3.Connection], T]) -> T:
    """One hop between threads for a whole function, not one for each statement."""
    results: list[T] = []
    await connection.executescript(cast(Any, lambda db: results.append(work(db))))
    return results[0]


@dataclass
class _Write:
    work: Callable[[sqlite3.Connection], Any]
    done: asyncio.Future[Any] | None
    result: Any = None
    error: Exception | None = None
    then: list[Callable[[], object]] = field(default_factory=list)
    # The caller's, so that what follows counts towards their share.
    context: Context = field(default_factory=copy_context)


class Database:
    def __init__(
        self, path: Path, reader: aiosqlite.Connection, writer: aiosqlite.Connection
    ) -> None:
        self.path = path
        # Why the latest commit failed, if it did.
        self.failure: str | None = None
        # How many there have been, which tells whether anything was stored meanwhile.
        self.commits = 0
        self._reader = reader
        self._writer = writer
        self._waiting: list[_Write] = []
        self._committing: asyncio.Task[None] | None = None
        self._writing: _Write | None = None
        self._kept = Kept()

    async def read(self, work: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """All of its queries see the database as it was at one moment."""

        def at_one_moment(connection: sqlite3.Connection) -> T:
            with connection:
                connection.execute("BEGIN")
                return work(connection, *args, **kwargs)

        try:
            return await _run(self._reader, at_one_moment)
        except sqlite3.Error as error:
            raise _explained(error, self.path) from error

    async def read_kept(self, tables: Sequence[str], work: Callable[..., T], *args: Hashable) -> T:
        """As `read`, for a small result that comes from these tables alone. Don't alter it.

        It is kept until one of them changes, which spares a hop between threads.
        """
        if not self._kept.watches(tables):
            try:
                await _run(self._writer, lambda connection: self._kept.watch(connection, tables))
            except sqlite3.Error as error:
                raise _explained(error, self.path) from error
        return await self._kept.get(tables, (work, *args), lambda: self.read(work, *args))

    async def write(self, work: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `work` atomically, and return once it is on disk."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Write(lambda connection: work(connection, *args, **kwargs), done))
        self._start_commit()
        return await done

    async def insist(self, work: Query[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Write, however long the disk is full. For the record of what must not be done again."""
        told = False
        while True:
            try:
                return await self.write(work, *args, **kwargs)
            except StorageError as error:
                if not told:
                    log.error("%s", error)
                told = True
            await asyncio.sleep(_RETRY_SECS)

    def write_soon(self, work: Query[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
        """For records that can ride along with the next commit instead of paying for their own."""
        if not self._waiting:
            asyncio.get_running_loop().call_later(_DEFER_SECS, self._start_commit)
        self._waiting.append(_Write(lambda connection: work(connection, *args, **kwargs), None))

    def after_commit(self, action: Callable[[], object]) -> None:
        """From inside a write. It runs on the loop, and only if that write is stored."""
        assert self._writing
        self._writing.then.append(action)

    async def flush(self) -> None:
        while self._waiting or self._committing:
            self._start_commit()
            await asyncio.shield(cast("asyncio.Task[None]", self._committing))

    async def compact(self) -> None:
        """Rewrites the file and empties its log, so that nothing deleted stays in either."""

        def rewrite(connection: sqlite3.Connection) -> bool:
            connection.execute("VACUUM")
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

        try:
            if await _run(self._writer, rewrite):
                return
            cause = "another program is reading it"
        except sqlite3.Error as error:
            cause = str(error)
        raise StorageError(
            f"It is erased, but is still in the bytes of the database, which can't be rewritten "
            f"now: {cause}. The daemon will try again."
        )

    def _start_commit(self) -> None:
        if self._waiting and not self._committing:
            self._committing = asyncio.create_task(self._commit_waiting())

    async def _commit_waiting(self) -> None:
        group, self._waiting = self._waiting, []
        try:
            await _run(self._writer, lambda connection: self._commit(connection, group))
            self.failure = None
            self.commits += 1
        except Exception as error:  # noqa: BLE001 (each writer has it raised)
            self.failure = f"The database can't be written: {error}."
            for write in group:
                write.error = error
        finally:
            self._committing = None
            self._kept.committed()
        for write in group:
            self._report(write)
        if any(write.done for write in self._waiting):
            self._start_commit()
        elif self._waiting:
            asyncio.get_running_loop().call_later(_DEFER_SECS, self._start_commit)

    def _report(self, write: _Write) -> None:
        error = write.error
        if isinstance(error, sqlite3.Error):
            error = _explained(error, self.path)
        for action in () if error else write.then:
            asyncio.get_running_loop().call_soon(action, context=write.context)
        if write.done is None or write.done.cancelled():
            if error:
                log.error("A record was not stored: %s", error)
        elif error:
            write.done.set_exception(error)
        else:
            write.done.set_result(write.result)

    def _commit(self, connection: sqlite3.Connection, group: list[_Write]) -> None:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for write in group:
                connection.execute("SAVEPOINT one_write")
                self._writing = write
                try:
                    write.result = write.work(connection)
                except Exception as error:
                    # Some errors, such as a full disk, have already undone the whole group.
                    if not connection.in_transaction:
                        raise
                    connection.execute("ROLLBACK TO one_write")
                    write.error = error
                connection.execute("RELEASE one_write")


@asynccontextmanager
async def open_database(state_dir: Path) -> AsyncIterator[Database]:
    path = state_dir / FILE_NAME
    async with AsyncExitStack() as stack:
        try:
            await asyncio.to_thread(swap.finish, state_dir)
            _create_private(path)
            writer = await _open(path, stack)
            await _run(writer, migrate)
            reader = await _open(path, stack)
        except (sqlite3.Error, OSError) as error:
            raise _explained(error, path) from error
        database = Database(path, reader, writer)
        stack.push_async_callback(database.flush)
        yield database


def _create_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)


async def _open(path: Path, stack: AsyncExitStack) -> aiosqlite.Connection:
    connection = aiosqlite.connect(path, factory=_Connection, isolation_level=None, timeout=10)
    await stack.enter_async_context(connection)
    connection.row_factory = sqlite3.Row
    await connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"
    )
    return connection


def _explained(error: sqlite3.Error | OSError, path: Path) -> StorageError:
    kind = getattr(error, "sqlite_errorname", "")
    if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        fix = f"It was left as it is. {IF_DAMAGED}"
    elif kind.startswith("SQLITE_BUSY"):
        fix = "Close the other program that has it open."
    elif kind.startswith(("SQLITE_ERROR", "SQLITE_CONSTRAINT")):
        fix = "That is a bug, unless another program has changed the file."
    else:
        fix = "Check that the disk has room and that this user can write there."
    advice = " ".join([*getattr(error, "__notes__", ()), fix])
    return StorageError(f"The database {path} can't be used: {error}. {advice}")


def commits_by_others(connection: sqlite3.Connection) -> int:
    """A number that changes when another connection commits, so ask the one that writes."""
    return int(connection.execute("PRAGMA data_version").fetchone()[0])


def integrity_problems(connection: sqlite3.Connection) -> list[str]:
    return [row[0] for row in connection.execute("PRAGMA quick_check(5)") if row[0] != "ok"]
