import asyncio
import sqlite3
from contextlib import closing

import pytest

from aidaemon.core.errors import StorageError
from aidaemon.store import notes
from aidaemon.store.database import FILE_NAME, open_database
from aidaemon.store.migrate import migrate


def from_the_future(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 999")


@pytest.mark.parametrize(
    ("make", "message"),
    [(from_the_future, "newer aidaemon"), (lambda path: path.write_text("x" * 999), "backup")],
)
async def test_an_unusable_database_is_refused_and_left_alone(tmp_path, make, message):
    make(tmp_path / FILE_NAME)
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(StorageError, match=message):
        async with open_database(tmp_path):
            pass
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_a_migration_that_fails_halfway_leaves_nothing_and_can_run_again(tmp_path):
    (tmp_path / "001.sql").write_text("CREATE TABLE a (x);\n")
    (tmp_path / "002.sql").write_text("CREATE TABLE b (x);\nINSERT INTO missing VALUES (1);\n")
    with closing(sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)) as db:
        with pytest.raises(sqlite3.OperationalError):
            migrate(db, tmp_path)
        assert db.execute("SELECT name FROM sqlite_schema").fetchall() == [("a",)]
        (tmp_path / "002.sql").write_text("CREATE TABLE b (x);\n")
        migrate(db, tmp_path)
        assert db.execute("PRAGMA user_version").fetchone() == (2,)


def keys(db):
    return {row[0] for row in db.execute("SELECT key FROM notes")}


async def test_one_failed_write_does_not_undo_its_group(tmp_path):
    def note(db, name, then="SELECT 1"):
        notes.put(db, name, "x")
        return 1 / db.execute(then).fetchone()[0]

    async with open_database(tmp_path) as db:
        results = await asyncio.gather(
            db.write(note, "first"),
            db.write(note, "bad SQL", "SELECT nonsense"),
            db.write(note, "bad code", "SELECT 0"),
            db.write(note, "last"),
            return_exceptions=True,
        )
        assert list(map(type, results)) == [float, StorageError, ZeroDivisionError, float]
        assert await db.read(keys) == {"first", "last"}


async def test_deferred_and_abandoned_writes_are_stored_by_the_close(tmp_path):
    async with open_database(tmp_path) as db:
        waiter = asyncio.create_task(db.write(notes.put, "abandoned", "x"))
        await asyncio.sleep(0)
        waiter.cancel()
        db.write_soon(notes.put, "deferred", "x")
    async with open_database(tmp_path) as db:
        assert await db.read(keys) == {"abandoned", "deferred"}


async def test_only_its_user_can_read_the_database(tmp_path):
    async with open_database(tmp_path / "state") as db:
        files = [db.path.parent, *db.path.parent.iterdir()]
        assert [file.name for file in files if file.stat().st_mode & 0o077] == []


async def test_a_read_sees_nothing_that_is_written_while_it_runs(tmp_path):
    def count_twice(db):
        before = db.execute("SELECT count(*) FROM notes").fetchone()[0]
        with closing(sqlite3.connect(tmp_path / "aidaemon.db")) as other, other:
            other.execute("INSERT INTO notes VALUES (?, '')", (str(before),))
        return before, db.execute("SELECT count(*) FROM notes").fetchone()[0]

    async with open_database(tmp_path) as db:
        assert [await db.read(count_twice), await db.read(count_twice)] == [(0, 0), (1, 1)]


async def test_what_follows_a_commit_runs_only_if_that_write_is_stored(tmp_path):
    def write(connection, name):
        db.after_commit(lambda: followed.append(name))
        connection.execute("INSERT INTO notes VALUES ('one key', ?)", (name,))

    followed = []
    async with open_database(tmp_path) as db:
        both = (db.write(write, name) for name in ("stored", "refused"))
        await asyncio.gather(*both, return_exceptions=True)
    assert followed == ["stored"]
