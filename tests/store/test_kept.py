import asyncio
import threading

import pytest

from aidaemon.store import notes
from aidaemon.store.database import open_database


@pytest.fixture
async def db(tmp_path):
    async with open_database(tmp_path) as database:
        yield database


async def test_a_kept_result_is_read_again_only_when_its_table_has_changed(db):
    reads = []

    def note(connection, key):
        reads.append(key)
        return notes.get(connection, key)

    async def kept(key="a"):
        return await db.read_kept(["notes"], note, key)

    assert [await kept(), await kept(), await kept("b")] == [None] * 3
    await db.write(lambda connection: connection.execute("INSERT INTO links VALUES ('x', 'y')"))
    assert (await kept(), reads) == (None, ["a", "b"])

    await db.write(notes.put, "a", "made")
    assert await kept() == "made"
    await db.compact()
    await db.write(lambda connection: connection.execute("UPDATE notes SET value = 'changed'"))
    assert await kept() == "changed"
    await db.write(lambda connection: connection.execute("DELETE FROM notes"))
    assert await kept() is None


async def test_a_result_that_a_commit_overtook_is_not_kept(db):
    has_read, written = threading.Event(), threading.Event()

    def slowly(connection):
        value = notes.get(connection, "a")
        has_read.set()
        written.wait(10)
        return value

    reading = asyncio.create_task(db.read_kept(["notes"], slowly))
    await asyncio.to_thread(has_read.wait, 10)
    await db.write(notes.put, "a", "new")
    written.set()
    assert await reading is None
    assert await db.read_kept(["notes"], slowly) == "new"
