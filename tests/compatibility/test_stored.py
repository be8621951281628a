"""A config and a state folder from each released format open whole."""

import re
import shutil
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from aidaemon.core.turns import Address
from aidaemon.store import outbox, turns
from aidaemon.store.migrate import migrate
from tests.harness import eventually

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def model_url(model, monkeypatch):
    monkeypatch.setenv("MODEL_URL", model.url)


async def start_on(site, written, removed=""):
    """Gives the ids of its turns. A skill is `removed` as in format 10, by moving its folder."""
    shutil.copy(written / "config.toml", site.config_file)
    with tarfile.open(written / "state.tar.gz") as archive:
        archive.extractall(site.folder, filter="data")
    if removed:
        shutil.move(site.library / removed, site.state / "removed-skills" / "1" / removed)
    with closing(sqlite3.connect(site.state / "aidaemon.db")) as db:
        (then,) = db.execute("SELECT max(received_at) FROM turns").fetchone()
        turn_ids = [row[0] for row in db.execute("SELECT id FROM turns")]
    site.clock.ahead = then + 60 - time.time()
    await site.start()
    return turn_ids


@pytest.mark.parametrize("written", [*HERE.glob("format-*")], ids=lambda p: p.name)
async def test_all_that_was_stored_is_there(site, model, written):
    turn_ids = await start_on(site, written)
    assert site.app.config.warnings == ()
    assert await site.reply("unanswered", "open", id="1") == "ok"
    assert (await site.approve(await site.say("again", "waiting", id="1")))["status"] == "done"
    turns = [await site.turn({"turn_id": turn_id}) for turn_id in turn_ids]
    (made,) = (artifact for turn in turns for artifact in turn["artifacts"])
    path = "/assets/" + made["url"].partition("/assets/")[2].partition("?")[0]
    assert await (await site.request("GET", path)).text() == "Assam\n"
    unsent = await site.app.db.read(outbox.first, Address("terminal", "main"))
    assert "Not yet shown." in repr(unsent.content)

    await site.say("hello")
    seen = model.requests[-1]
    assert all(said in seen.text for said in ("name: David", "zeppelins", "Brewed."))
    assert (seen.active, "- DevOps" in seen.system) == (["Summarize"], False)
    (fact,) = await site.operation("memory.facts")
    assert (fact["source"] == "unknown") == (written.name == "format-10")
    assert "oolong" in await site.reply("/examples")
    assert "tea" in await site.reply("/schedules")
    assert "+Warm the pot." in await site.reply("/candidates show 1")
    assert "+Steep longer." in await site.operation("versions.diff", name="brew")
    assert len(await site.operation("grants.list")) == 1


@pytest.mark.parametrize("written", [*HERE.glob("*-[0-9]*")], ids=lambda p: p.name)
def test_migrating_loses_no_row(tmp_path, written):
    with tarfile.open(written / "state.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "state/aidaemon.db", isolation_level=None)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (int(written.name.split("-")[1]),)
        tables = [row[1] for row in db.execute("PRAGMA main.table_list") if row[2] == "table"]

        def count(table):
            return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

        before = {table: rows for table in tables if (rows := count(table))}
        migrate(db)
        assert before["turns"] and not [one for one in before if count(one) < before[one]]
        assert not db.execute("PRAGMA foreign_key_check").fetchall()


@pytest.mark.parametrize("written", [*HERE.glob("features-*")], ids=lambda p: p.name)
async def test_what_the_other_features_stored_is_there(site, model, written):
    turn_ids = await start_on(site, written)
    assert site.app.config.warnings == ()
    await site.say("Is my dog a beagle or a poodle?", "new")
    seen = model.requests[-1]
    assert all(said in seen.text for said in ("a butler", "Use French", "My dog is a beagle"))
    replies = [(await site.turn({"turn_id": turn_id}))["reply"] for turn_id in turn_ids]
    assert {"Seven cups.", "There are seven.", "The deploy failed."} <= set(replies)
    assert "/kettle" in await site.reply("/schedules")
    job = await site.operation("backgroundjobs.output", job_id=1)
    assert "boiling" in job["log"] and job["status"] != "running"
    assert "is back" in (await site.cli("skills", "rollback", "brew")).out
    assert (site.library / "brew" / "leaves.txt").read_text() == "Assam"


async def test_a_skill_that_was_removed_comes_back_with_its_files_and_versions(site):
    await start_on(site, HERE / "format-10", removed="brew")
    assert "is back" in (await site.cli("skills", "rollback", "brew")).out
    assert (site.library / "brew" / "note.sh").exists()
    assert "+Steep longer." in await site.operation("versions.diff", name="brew")


@pytest.mark.parametrize("written", [*HERE.glob("format-*")], ids=lambda p: p.name)
async def test_what_was_stored_is_recalled_and_can_be_forgotten(site, written):
    await start_on(site, written)
    assert "zeppelins" in (await site.cli("history", "recall", "zeppelins")).out
    await site.say("/forget name")
    await site.say("/forget everywhere zeppelins")
    stored = b"".join(file.read_bytes() for file in site.state.glob("*.db*")).lower()
    assert b"david" not in stored and b"zeppelin" not in stored


@pytest.mark.parametrize("written", [*HERE.glob("unfinished-*")], ids=lambda p: p.name)
async def test_a_task_step_and_a_scheduled_run_go_on_as_what_they_were(site, model, written):
    (site.folder / "orders").mkdir()
    turn_ids = await start_on(site, written)

    async def task_is_done():
        return (await site.operation("tasks.show", task_id=1))["status"] == "done"

    await eventually(task_is_done)
    await eventually(lambda: site.app.db.read(lambda db: not turns.count_open(db)))
    assert {(await site.turn({"turn_id": one}))["status"] for one in turn_ids} == {"done"}

    def asked(words):
        (seen,) = (seen for seen in model.requests if words in seen.last)
        return seen

    step = asked("Steep the leaves.")
    assert "[Task 1, step 2 of 3: steep. Do this step" in step.last
    assert "[Result of Task 1, step 1 of 3: boil]\nThe water boils." in step.last
    assert step.active == ["brew"]
    assert "Skills that it used: brew" in asked("Pour it.").text
    assert asked("What is oolong?").last.startswith("What is oolong?")

    assert asked("Check it.").last.startswith("[The schedule kettle is due.")
    unsent = await site.app.db.read(outbox.first, Address("terminal", "main"))
    assert re.fullmatch(r"Late: kettle was due .*\.\n\nok", unsent.content.text)
