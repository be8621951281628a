"""Sample requests, which the fast model writes for each skill."""

import pytest

from aidaemon.core.clock import DAY
from aidaemon.store import search_cache
from tests.fakes.model import Failure
from tests.harness import eventually
from tests.routing.searching import names, searching

PLENTY = "samples_a_day = 100"


def imagine(seen):
    if seen.messages[-1]["content"].startswith("apiary"):
        return 'Here are some:\n\n1. "my honey is runny"\n- when do drones swarm'
    return "do the usual"


@pytest.fixture(autouse=True)
def library(site, model):
    site.write_skill("apiary", description="bees hive")
    model.fast_will(*[imagine] * 100)


async def count(search):
    return len((await search.catalog()).automatic)


async def test_they_are_searched_and_written_once_for_each_description(site, model):
    async with searching(site, more=PLENTY) as search:
        assert not (await search.find("runny honey")).ranking
        await search.engine.write_samples()
        assert names((await search.find("runny honey")).ranking) == ["apiary"]
        assert len(model.fast_requests) == await count(search)
        assert search.app.spending.spent_today(None)
    model.fast_requests.clear()
    site.write_skill("apiary", description="bees hive", body="Another body.")
    async with searching(site, more=PLENTY) as search:
        assert names((await search.find("drones swarming")).ranking) == ["apiary"]
        await search.engine.write_samples()
        assert not model.fast_requests
        site.write_skill("apiary", description="bees wax")
        await search.engine.write_samples()
    assert [seen.messages[-1]["content"] for seen in model.fast_requests] == ["apiary: bees wax"]


async def test_they_count_for_meaning(site, model):
    model.embedding_model, model.synonyms = "vectors", {"miel": "honey", "coulant": "runny"}
    async with searching(site, "provider", more=PLENTY) as search:
        await search.engine.write_samples()
        await search.engine.complete()
        assert names((await search.find("miel coulant")).ranking)[0] == "apiary"
    sent = [text for texts in model.embedded for text in texts]
    start = sent.index("apiary") + 1
    assert sent[start : start + 2] == ["my honey is runny", "when do drones swarm"]


async def test_none_are_written_by_default(site, model):
    async with searching(site) as search:
        await search.engine.write_samples()
    assert not model.fast_requests


async def test_an_answer_starts_the_writing_and_a_start_does_not(site, model):
    await site.start(f"[skills]\n{PLENTY}")
    await site.cli("skills", "route", "runny honey")
    assert not model.fast_requests
    await site.reply("hello")
    await eventually(lambda: any("apiary" in seen.text for seen in model.fast_requests))


async def test_the_days_number_holds_over_restarts_and_a_few_crowd_out_none(site, model):
    for _ in range(2):
        async with searching(site, more="samples_a_day = 3") as search:
            await search.engine.write_samples()
            assert len(model.fast_requests) == 3
            assert not (await search.find("runny honey")).ranking
    async with searching(site, more="samples_a_day = 3") as search:
        for _ in range(await count(search) // 3):
            site.clock.ahead += DAY
            await search.engine.write_samples()
        assert names((await search.find("runny honey")).ranking) == ["apiary"]


async def test_half_of_the_daily_limit_is_left_for_people(site, model):
    async with searching(site, more=PLENTY) as search:
        await search.engine.write_samples()
        spent = search.app.spending.spent_today(None)
    model.fast_requests.clear()
    site.write_skill("apiary", description="bees wax")
    async with searching(site, provider=f"daily_token_limit = {2 * spent}", more=PLENTY) as search:
        await search.engine.write_samples()
    assert not model.fast_requests


async def test_a_failure_ends_the_run_and_a_refusal_holds_up_no_other(site, model):
    model.fast_script.extendleft([Failure(400, "Not this one"), Failure(500, "Down")])
    async with searching(site, more=PLENTY) as search:
        await search.engine.write_samples()
        assert len(model.fast_requests) == 1
        for _ in range(2):
            await search.engine.write_samples()
            assert len(model.fast_requests) == 1 + await count(search)


async def test_a_model_that_refuses_everything_does_not_use_up_the_day(site, model):
    model.fast_script.extendleft([Failure(400, "No such option")] * 100)
    async with searching(site, more=PLENTY) as search:
        await search.engine.write_samples()
        assert len(model.fast_requests) == 3 < await count(search)


async def test_a_skill_on_which_the_model_always_fails_holds_up_no_other(site, model):
    model.fast_script.extendleft([Failure(403, "Flagged")])
    async with searching(site, more=PLENTY) as search:
        for _ in range(2):
            await search.engine.write_samples()
    failed, *others, last = (seen.messages[-1]["content"] for seen in model.fast_requests)
    assert failed == last and failed not in others


async def test_the_days_number_holds_though_the_cache_is_unusable(site, model):
    async with searching(site, more="samples_a_day = 2") as search:
        (search.app.config.state_dir / search_cache.FILE_NAME).mkdir()
        for _ in range(2):
            await search.engine.write_samples()
    assert len(model.fast_requests) == 2


async def test_a_long_run_of_the_daemon_drops_none_that_are_in_use(site, model, monkeypatch):
    async with searching(site, more=PLENTY) as search:
        await search.engine.write_samples()
        later = search_cache._week() + 20
        monkeypatch.setattr(search_cache, "_week", lambda: later)
        await search.engine.complete()
    model.fast_requests.clear()
    async with searching(site, more=PLENTY) as search:
        await search.engine.write_samples()
    assert not model.fast_requests
