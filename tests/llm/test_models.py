"""Fallbacks and the daily limits."""

import pytest

from aidaemon.core.clock import DAY
from aidaemon.core.errors import ModelError
from tests.fakes.model import KEY, Failure, Gate
from tests.llm.calling import FALLBACK, asking


async def test_a_refused_key_is_named_where_it_was_set(connect, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model.will(Failure(401))
    toml = f'[provider]\npreset = "openai"\nbase_url = "{model.url}"\nmodels.primary = "big"'
    with pytest.raises(ModelError, match="Check OPENAI_API_KEY"):
        await (await connect(toml)).complete(asking())


@pytest.mark.parametrize(
    "step", [Failure(401), Failure(400), Failure(429, headers={"Retry-After": "60"})]
)
async def test_fallback_is_per_call(connect, model, spare, step):
    models = await connect(model.toml() + spare.toml(FALLBACK))
    model.will(step, "first")
    spare.will("second")
    assert (await models.complete(asking(model="only-here"))).message.content == "second"
    assert spare.requests[0].body["model"] == "big"
    assert (await models.complete(asking())).message.content == "first"


async def test_when_all_fail_every_cause_is_given(connect, model, spare):
    models = await connect(
        model.toml() + "retries = 0\ntimeout_secs = 0.1\n" + spare.toml(FALLBACK).replace(KEY, "x")
    )
    model.will(Gate())
    with pytest.raises(ModelError, match=r"in time.* Then: .*fallbacks\[1\]\.api_key"):
        await models.complete(asking())


async def test_the_daily_cap_survives_a_restart_and_resets_at_midnight(connect, model, spare, now):
    toml = model.toml() + "daily_token_limit = 110\n" + spare.toml(FALLBACK)
    models = await connect(toml)
    await models.complete(asking())
    for capped in (models, await connect(toml)):
        with pytest.raises(ModelError, match="daily limit of 110"):
            await capped.complete(asking())
    now[0] += DAY
    await models.complete(asking())
    assert (len(model.requests), spare.requests) == (2, [])


async def test_a_fallback_has_a_cap_of_its_own(connect, model, spare):
    models = await connect(model.toml() + spare.toml(FALLBACK) + "daily_token_limit = 1")
    model.will("ok", Failure(401), Failure(401))
    await models.complete(asking())
    await models.complete(asking())
    with pytest.raises(ModelError, match=r"fallbacks\[1\]\.daily_token_limit"):
        await models.complete(asking())
