"""Ollama gets a context that fits, however it is reached, or the call is refused."""

import pytest

from aidaemon.core.errors import ContextOverflow, ModelError
from aidaemon.core.messages import Message
from tests.fakes.model import Failure, Reply
from tests.fakes.ollama import FakeOllama
from tests.llm.calling import asking, events_of

PRESET = 'preset = "ollama"\n'
LONG = Message("user", "word " * 6000)


@pytest.fixture
def native():
    return True


@pytest.fixture
async def model(native):
    async with FakeOllama(native) as server:
        yield server
    assert server.violations == []


@pytest.fixture
def api():
    return "ollama"


@pytest.mark.parametrize("api", ["chat"])
async def test_ollama_at_a_plain_address_is_recognised(connect, model):
    models = await connect(model.toml())
    model.will("Cut", "Whole")
    *pieces, _ = await events_of(models)
    await models.complete(asking())
    assert "".join(piece.text for piece in pieces) == "Whole"
    assert ["options" in seen.body for seen in model.requests] == [False, True, True]
    assert models.server.context_tokens == 16_384


@pytest.mark.parametrize(
    ("setting", "state", "context"),
    [
        ("", {}, 16_384),
        ("", {"trained_context": 8192}, 8192),
        ("", {"parameters": "stop x\nnum_ctx     32768"}, 32_768),
        ("", {"loaded": [{"name": "big:latest", "context_length": 65_536}]}, 65_536),
        ("", {"loaded": [{"name": "big:latest", "context_length": 4096}]}, 16_384),
        ("context_tokens = 8000", {"parameters": "num_ctx 32768"}, 8000),
        ("extra_body.options.num_ctx = 9000", {}, 9000),
    ],
)
async def test_the_context_is_asked_for_and_history_is_fitted_to_it(
    connect, model, setting, state, context
):
    vars(model).update(state)
    models = await connect(model.toml() + PRESET + setting)
    await models.complete(asking())
    assert model.requests[0].body["options"]["num_ctx"] == models.server.context_tokens == context


@pytest.mark.parametrize(("trained", "fix"), [(4096, "another model"), (8192, "context_tokens")])
async def test_what_does_not_fit_is_refused(connect, model, trained, fix):
    model.trained_context = trained
    models = await connect(model.toml() + PRESET + "context_tokens = 4096")
    with pytest.raises(ContextOverflow, match=f"4,096 tokens.*{fix}"):
        await models.complete(asking(LONG))


@pytest.mark.parametrize("native", [False])
@pytest.mark.parametrize("api", ["chat", "ollama"])
async def test_with_only_v1_an_answer_to_part_of_the_prompt_is_refused(connect, model):
    models = await connect(model.toml())
    model.default = Reply("Whole", usage=(6100, 1))
    assert (await models.complete(asking(LONG))).warning == ""
    model.default = Reply("Unsure", usage=(5600, 1))
    assert "may have missed" in (await models.complete(asking(LONG))).warning
    model.default = Reply("Cut", usage=(3500, 1))
    with pytest.raises(ContextOverflow, match=r"only 3,500 tokens.*OLLAMA_CONTEXT_LENGTH"):
        await models.complete(asking(LONG))


@pytest.mark.parametrize("native", [False])
async def test_behind_a_proxy_that_hides_it_each_cut_is_warned_of(connect, model):
    model.fingerprint, model.default = "", Reply("Cut", usage=(700, 1))
    models = await connect(model.toml() + PRESET)
    for _ in range(2):
        assert "missed part" in (await models.complete(asking(LONG))).warning


async def test_a_cloud_model_keeps_its_whole_context(models, model):
    await models.complete(asking(model="big:cloud"))
    assert model.requests[0].body["options"]["num_ctx"] == model.trained_context


async def test_a_missing_model_says_how_to_get_it(models, model):
    model.missing = {"big"}
    with pytest.raises(ModelError, match="ollama pull big"):
        await models.complete(asking())
    model.missing = set()
    assert (await models.complete(asking())).message.content == "ok"


async def test_thinking_is_set_in_ollamas_own_way(connect, model):
    models = await connect(model.toml() + 'reasoning_effort = "high"')
    model.will(Failure(400, '"big" does not support thinking'))
    for options in ({}, {"hurried": True}, {"hurried": True, "model": "gpt-oss"}):
        await models.complete(asking(**options))
    assert [seen.body.get("think") for seen in model.requests] == ["high", None, False, "low"]
