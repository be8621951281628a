"""A database that has gone bad under a daemon with history."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from aidaemon.core.errors import StorageError
from aidaemon.store.database import FILE_NAME
from aidaemon.store.migrate import MIGRATIONS, migrate


async def test_damage_deep_in_the_file_is_named_and_the_file_is_kept(daemon):
    await daemon.say("hello")
    await daemon.stop()
    file = daemon.state / FILE_NAME
    with closing(sqlite3.connect(file)) as db:
        (size,) = db.execute("PRAGMA page_size").fetchone()
        (page,) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'turns'").fetchone()
        notes = db.execute("SELECT rootpage FROM sqlite_schema WHERE tbl_name = 'notes'").fetchall()
    data = bytearray(file.read_bytes())
    data[(page - 1) * size : page * size] = b"\xff" * size
    file.write_bytes(data)

    # A start doesn't read the whole file, so the first message is what finds it.
    await daemon.start()
    refusal = await daemon.request("POST", "/api/messages", json={"conversation": "a", "text": "b"})
    assert refusal.status == 507
    assert "`aidaemon restore FILE`" in await refusal.text()
    assert (await daemon.request("GET", "/health")).status == 503
    await daemon.stop()
    # But for the pages on which the start noted the time, before the damage was found.
    now = bytearray(file.read_bytes())
    for (own,) in sorted(notes, reverse=True):
        del now[(own - 1) * size : own * size], data[(own - 1) * size : own * size]
    assert now == data


async def test_an_upgrade_that_fails_halfway_keeps_the_data_and_goes_on_later(site, tmp_path):
    (first := tmp_path / "first").mkdir()
    shutil.copy(min(MIGRATIONS.glob("*.sql")), first)
    site.state.mkdir()
    with closing(sqlite3.connect(site.state / FILE_NAME, isolation_level=None)) as db:
        migrate(db, first)
        db.execute("INSERT INTO usage VALUES (?, 'answer', 'p', 'm', 7, 5, 0)", (site.clock(),))
        # In the way of the second migration's last statement.
        db.execute("CREATE TABLE notes (x)")
        before = list(db.iterdump())
        with pytest.raises(StorageError, match=r"notes already exists.*format 2 failed"):
            await site.start()
        assert list(db.iterdump()) == before
        db.execute("DROP TABLE notes")
    await site.start()
    assert "**Today**: 12 tokens" in await site.reply("/cost")
