"""Search by words, with no encoder."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from aidaemon.routing.search import engine, lexical
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.store.search_cache import FILE_NAME
from tests.routing.searching import names, searching


async def test_every_field_is_searched(site):
    site.write_skill("KilnFiring", description="Pottery")
    site.write_skill("second", description="Keeps bees")
    site.write_skill("third", header="when_to_use: For sourdough")
    site.write_skill("fourth", header="triggers: [origami]")
    site.write_skill("fifth", body="Tune the harpsichord.")
    site.write_skill("sixth", header="examples: [where do puffins nest]")
    async with searching(site) as search:
        for text, name in {
            "kiln": "KilnFiring",
            "bees": "second",
            "sourdough": "third",
            "origami": "fourth",
            "harpsichord": "fifth",
            "puffins": "sixth",
        }.items():
            assert names((await search.find(text)).ranking) == [name]


@pytest.mark.parametrize(
    ("description", "text"),
    [
        ("Pruning orchards", "prune my orchard"),
        ("Recettes de crème brûlée", "une CREME brulee"),
        ("Выращивание помидоров", "болезни помидора"),
        ("预订火车票和酒店", "帮我订一张火车票"),
        ("Templates in C++", "a c++ template"),
    ],
)
async def test_forms_of_a_word_match(site, description, text):
    site.write_skill("wanted", description=description)
    async with searching(site) as search:
        assert names((await search.find(text)).candidates) == ["wanted"]


async def test_the_reason_names_the_users_own_words(site):
    site.write_skill("fruit", description="Pruning orchards")
    async with searching(site) as search:
        results = await search.find("prune my orchard")
    assert results.ranking[0].reason == 'it shares the words "prune" and "orchard"'
    assert results.clear_winner


async def test_rivals_have_no_clear_winner(site):
    site.write_skill("apples", description="Pruning orchards")
    site.write_skill("pears", description="Pruning orchards")
    async with searching(site) as search:
        results = await search.find("prune my orchard")
    assert names(results.candidates) == ["apples", "pears"]
    assert not results.clear_winner


async def test_ordinary_messages_get_no_candidates_among_the_built_in_skills(site):
    chat = ["hello", "my name is David", "Merci beaucoup !", "как дела?", "你好", "?!"]
    other = ["what is the capital of Peru?", "write a poem about the sea", "list my files", " "]
    async with searching(site) as search:
        for text in chat + other:
            results = await search.find(text)
            assert (text, results.candidates or None) == (text, None)
            assert results.small_talk == (text in chat)


async def test_a_skill_for_small_talk_is_still_found(site):
    site.write_skill("jokes", description="Puns")
    async with searching(site) as search:
        assert names((await search.find("tell me a joke")).candidates) == ["jokes"]


async def test_what_may_not_be_ranked_is_left_out_before_the_cut(site):
    site.write_skill("bees-by-hand", header="disable-model-invocation: true")
    for number in range(30):
        site.write_skill(f"bees-{number}")
    site.write_skill("last", body="Some bees.")
    async with searching(site) as search:
        catalog = await search.catalog()
        rivals = {catalog.get(f"bees-{number}").id for number in range(30)}
        assert names((await search.find("bees", limit=1, exclude=rivals)).ranking) == ["last"]
        assert len((await search.find("bees", limit=3)).ranking) == 3
        one = Catalog([catalog.get("bees-7")])
        assert names((await search.engine.find("bees", one, "")).ranking) == ["bees-7"]
        assert not (await search.engine.find("bees", Catalog([]), "")).ranking


async def test_an_edit_counts_at_once_and_is_indexed_alone(site):
    def entries():
        with closing(sqlite3.connect(site.state / FILE_NAME)) as db:
            return set(db.execute("SELECT rowid, key FROM entries"))

    site.write_skill("hobby", body="Keep bees.")
    async with searching(site) as search:
        assert names((await search.find("bees")).ranking) == ["hobby"]
        before = entries()
        site.write_skill("hobby", body="Fold origami.")
        assert names((await search.find("origami")).ranking) == ["hobby"]
        assert not (await search.find("bees")).ranking
    async with searching(site) as search:
        assert names((await search.find("origami")).ranking) == ["hobby"]
    assert len(entries() - before) == 1


async def test_many_new_skills_are_found_by_description_until_their_bodies_are_indexed(
    site, monkeypatch
):
    async def held_back(library, skills):
        await go_on.wait()
        return await contents(library, skills)

    go_on, contents = asyncio.Event(), Library.contents
    monkeypatch.setattr(Library, "contents", held_back)
    monkeypatch.setattr(lexical, "_FEW", 0)
    monkeypatch.setattr(engine, "_HEAD_START_SECS", 0)
    site.write_skill("hobby", description="Keeps bees", body="Fold origami.")
    async with searching(site) as search:
        assert names((await search.find("bees")).ranking) == ["hobby"]
        assert not (await search.find("origami")).ranking
        assert "instructions are indexed" in search.engine.describe()
        site.write_skill("later", body="Tune the harpsichord.")
        assert names((await search.find("later")).ranking)[0] == "later"
        go_on.set()
        await search.engine.complete()
        late = (await search.find("origami bees harpsichord")).ranking
        assert sorted(names(late)) == ["hobby", "later"]
        assert search.engine.describe().startswith("by words")
    (site.state / FILE_NAME).unlink()
    async with searching(site, background=False) as search:
        assert (await search.find("origami bees harpsichord")).ranking == late


async def test_a_damaged_cache_is_made_again(site):
    site.write_skill("hobby", body="Keep bees.")
    (site.state / FILE_NAME).write_bytes(b"rubbish" * 1000)
    async with searching(site) as search:
        assert names((await search.find("bees")).ranking) == ["hobby"]
    assert (site.state / FILE_NAME).read_bytes().startswith(b"SQLite")


async def test_examples_count_for_their_own_scope(site):
    site.write_skill("hobby")
    async with searching(site) as search:
        await search.teach("hobby", "when do puffins nest", scope="ann")
        found = await search.find("where do puffins nest?", scope="ann")
        assert names(found.candidates) == ["hobby"]
        assert "when do puffins nest" in found.candidates[0].reason
        assert not (await search.find("where do puffins nest?", scope="bob")).ranking


async def test_a_wrong_skill_is_held_back_only_for_like_requests(site):
    site.write_skill("linear", description="Tickets in Linear")
    async with searching(site) as search:
        assert names((await search.find("linear algebra homework")).candidates) == ["linear"]
        await search.teach("linear", "help with linear algebra homework", cause="wrong")
        assert not (await search.find("linear algebra homework")).candidates
        assert names((await search.find("close my linear ticket")).candidates) == ["linear"]


async def test_examples_do_not_crowd_out_a_skill_that_has_none(site):
    site.write_skill("untaught", description="Puffins")
    for number in range(25):
        site.write_skill(f"taught-{number}", header="examples: [gannet razorbill guillemot skua]")
    async with searching(site) as search:
        found = names((await search.find("gannet razorbill guillemot skua puffins")).candidates)
    assert len(found) == 10
    assert "untaught" in found


async def test_a_request_after_a_long_paste_is_read(site):
    site.write_skill("fruit", description="Pruning orchards")
    async with searching(site) as search:
        results = await search.find("lorem ipsum " * 5000 + "prune my orchard")
    assert names(results.candidates) == ["fruit"]
