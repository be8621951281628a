"""Keeping the index of words and vectors in step with the past."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from aidaemon.core.people import OWNER
from aidaemon.features.history.recall import store
from aidaemon.features.history.recall.indexing import BATCH
from aidaemon.store.migrate import MIGRATIONS, migrate
from tests.fakes.model import Failure, Gate
from tests.features.history.recalling import (
    CAR,
    NOON,
    bring,
    diary,
    past,
    recalls,
    said,
    sql,
)
from tests.harness import eventually, opened


async def indexed(site):
    async def is_done():
        return not await site.app.db.read(store.waiting, 1)

    await eventually(is_done)


async def test_a_backlog_is_indexed_in_the_background_after_a_start(site):
    async with opened(site.config_file, "command") as app:
        await bring(app, *diary(10 * BATCH))
    await site.start()
    await site.say(CAR)
    assert CAR in await recalls(site, "Where is the car?")
    await site.restart()
    await indexed(site)
    assert await sql(site, "SELECT count(*) FROM passages WHERE source < 0") == [(10 * BATCH,)]
    assert "Entry499 " in await recalls(site, "entry499?")


async def test_turns_from_before_there_was_recall_are_indexed(site, tmp_path):
    (earlier := tmp_path / "migrations").mkdir()
    for script in sorted(MIGRATIONS.glob("*.sql")):
        if script.name.endswith("_recall.sql"):
            break
        (earlier / script.name).write_bytes(script.read_bytes())
    site.state.mkdir(exist_ok=True)
    with closing(sqlite3.connect(site.state / "aidaemon.db", isolation_level=None)) as db:
        migrate(db, earlier)
        db.execute(
            "INSERT INTO conversations (channel, chat, thread, updated_at) VALUES ('a', '', '', 0)"
        )
        db.execute(
            "INSERT INTO turns (id, conversation_id, kind, person, scope, text, details,"
            " received_at, status) VALUES ('a', 1, 'chat', 'owner', ?, ?, '{}', ?, 'done')",
            (OWNER.scope, CAR, NOON),
        )
    await site.start()
    await indexed(site)
    assert CAR in await recalls(site, "Where is the car?")


@pytest.mark.parametrize("table", ["turns", "imported"])
async def test_all_that_is_made_from_a_text_goes_with_it(encoding, table):
    site = encoding
    await (site.say(CAR) if table == "turns" else past(site, said(CAR)))
    await site.operation("recall.complete_index")
    assert CAR in await site.operation("recall.preview", text="voiture")

    def rewrite(db):
        db.execute(f"UPDATE {table} SET text = 'Bike stolen.'")
        derived = ("passages", "passage_search", "passage_vectors")
        return [db.execute(f"SELECT count(*) FROM {one}").fetchone()[0] for one in derived]

    assert await site.app.db.write(rewrite) == [0, 0, 0]
    for text in ("voiture", "Dupont's garage"):
        assert await site.operation("recall.preview", text=text) == ""
    assert "stolen" in await site.operation("recall.preview", text="bike")
    await sql(site, f"DELETE FROM {table}")
    assert await site.operation("recall.preview", text="bike") == ""
    await sql(site, "INSERT INTO passage_search (passage_search) VALUES ('optimize')")
    assert not any(
        b"dupont" in row[0] for row in await sql(site, "SELECT block FROM passage_search_data")
    )


async def test_forgetting_reaches_what_was_recalled(encoding, model):
    await past(encoding, said(CAR))
    assert CAR in await recalls(encoding, "Where is the car?", "main")
    assert (await encoding.cli("history", "forget", "Dupont", "--yes")).code == 0
    assert "garage until Friday" in await recalls(encoding, "Where is the car?")
    await encoding.say("Go on")
    assert "garage until" in model.requests[-1].text
    for file in encoding.state.glob("*.db*"):
        assert b"dupont" not in file.read_bytes().lower()


MEANING = '[skills]\nembeddings = "provider"\n[memory]\nprovider_embeddings = true'


@pytest.fixture
async def encoding(site, model):
    """Its encoder takes "voiture" for the whole of what was said about the car."""
    model.embedding_model, usual = "vectors", model.vector
    model.vector = lambda text: usual(CAR if text == "voiture" else text)
    await site.start(MEANING)
    await site.app.search.complete()
    return site


async def encoded(site):
    async def is_done():
        return not await site.app.db.read(store.count_without_vectors)

    await indexed(site)
    await eventually(is_done)


async def test_the_encoder_finds_other_words_with_routings_vector(encoding, model):
    await bring(encoding.app, *diary(400), said(CAR, 99))
    await encoded(encoding)
    assert CAR in await recalls(encoding, "voiture")
    assert await recalls(encoding, "zeppelin") == ""
    model.embedded.clear()
    model.will(gate := Gate())
    asking = asyncio.create_task(encoding.say("What of topic7?"))
    await gate.reached.wait()
    assert sum("What of topic7?" in texts for texts in model.embedded) == 1
    gate.open()
    await asking


async def test_passages_are_not_encoded_until_messages_pause(encoding, model, monkeypatch):
    monkeypatch.setattr("aidaemon.routing.search.embedder._LULL_SECS", 60)
    await encoding.say("Where did I leave the bicycle?")
    model.embedded.clear()
    for text in (texts := ["What of the roof?", "What of the garden?", "What of the cellar?"]):
        await encoding.say(text)
        await indexed(encoding)
    assert [text for text, _sample in model.embedded] == texts
    assert await encoding.app.db.read(store.count_without_vectors)


async def test_history_goes_to_a_provider_only_by_leave(site, model):
    model.embedding_model = "vectors"
    await site.start('[skills]\nembeddings = "provider"')
    await past(site, said(CAR))
    assert CAR in await recalls(site, "Where is the car?")
    assert not any(CAR in texts for texts in model.embedded)
    await site.stop()
    await site.start(MEANING)
    await encoded(site)
    assert any(CAR in texts for texts in model.embedded)


async def test_another_encoder_makes_the_vectors_anew(encoding, model):
    await past(encoding, said(CAR))
    await encoding.stop()
    model.embedding_model, usual = "shorter", model.vector
    model.vector = lambda text: usual(text)[:100]
    await encoding.start(MEANING)
    assert CAR in await recalls(encoding, "Which garage?")
    await encoding.operation("recall.complete_index")
    assert CAR in await recalls(encoding, "voiture")


async def test_words_serve_while_the_encoder_fails(encoding, model):
    model.embedding_script.extend([Failure(401, "no")] * 20)
    await past(encoding, said(CAR))
    assert CAR in await recalls(encoding, "Where is the car?")
    assert await sql(encoding, "SELECT count(*) FROM passage_vectors") == [(0,)]


async def test_no_vector_is_kept_of_a_text_erased_while_it_was_encoded(encoding, model):
    model.embedding_script.append(gate := Gate(None))
    await bring(encoding.app, said(CAR))
    await gate.reached.wait()
    await sql(encoding, "UPDATE imported SET text = 'Bike stolen.'")
    gate.open()
    await encoding.operation("recall.complete_index")
    assert await sql(encoding, "SELECT count(*) FROM passage_vectors") == [(1,)]
    assert await encoding.operation("recall.preview", text="voiture") == ""
