"""A config and a state folder from each released format open whole."""

import shutil
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from aidaemon.core.turns import Address
from aidaemon.store import outbox


@pytest.mark.parametrize("written", [*Path(__file__).parent.glob("format-*")], ids=lambda p: p.name)
async def test_all_that_was_stored_is_there(site, model, monkeypatch, written):
    monkeypatch.setenv("MODEL_URL", model.url)
    shutil.copy(written / "config.toml", site.config_file)
    with tarfile.open(written / "state.tar.gz") as archive:
        archive.extractall(site.folder, filter="data")
    with closing(sqlite3.connect(site.state / "aidaemon.db")) as db:
        (then,) = db.execute("SELECT max(received_at) FROM turns").fetchone()
        turn_ids = [row[0] for row in db.execute("SELECT id FROM turns")]
    site.clock.ahead = then + 60 - time.time()
    await site.start()

    assert site.app.config.warnings == ()
    assert await site.reply("unanswered", "open", id="1") == "ok"
    assert (await site.approve(await site.say("again", "waiting", id="1")))["status"] == "done"
    turns = [await site.turn({"turn_id": turn_id}) for turn_id in turn_ids]
    (made,) = (artifact for turn in turns for artifact in turn["artifacts"])
    path = "/assets/" + made["url"].partition("/assets/")[2].partition("?")[0]
    assert await (await site.request("GET", path)).text() == "Assam\n"
    unsent = await site.app.db.read(outbox.first, Address("terminal", "main"))
    assert unsent.content["text"] == "Not yet shown."

    await site.say("hello")
    seen = model.requests[-1]
    assert all(said in seen.text for said in ("name: David", "zeppelins", "Brewed."))
    assert (seen.active, "- DevOps" in seen.system) == (["Summarize"], False)
    assert "oolong" in await site.reply("/examples")
    assert "tea" in await site.reply("/schedules")
    assert "+Warm the pot." in await site.reply("/candidates show 1")
    assert "+Steep longer." in await site.operation("versions.diff", name="brew")
    assert len(await site.operation("grants.list")) == 1
