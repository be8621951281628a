"""What only Anthropic's Messages API has."""

import json
from dataclasses import replace

import pytest

from aidaemon.core.errors import ContextOverflow, ModelError, RequestRejected
from aidaemon.core.messages import Message
from aidaemon.llm.wire import Request
from tests.fakes.anthropic import ALWAYS_THINKS, NEW, OLD, block_events, ending
from tests.fakes.model import KEY, Failure, Raw, Reply, tool_call
from tests.fakes.native import Events
from tests.llm.calling import HI, A, answered, asking

LOW, HIGH = {"output_config": {"effort": "low"}}, {"output_config": {"effort": "high"}}
BEFORE, AFTER = Message("system", "Lasting. One fact."), Message("system", "Lasting. Another.")
THOUGHT = ["thinking", "text", "redacted_thinking", "tool_use"]


@pytest.fixture
def api():
    return "anthropic"


def kinds(model):
    """Of the assistant's blocks in the last request."""
    messages = model.requests[-1].body["messages"]
    return [[b["type"] for b in m["content"]] for m in messages if m["role"] == "assistant"]


def thinking_of(seen):
    return {key: seen.body[key] for key in ("thinking", "output_config") if key in seen.body}


async def one_step(models, model, *before):
    model.thinks = True
    model.will(Reply("\n\nI'll look. ", [A]))
    return answered((await models.complete(asking(*before, HI))).message)


async def test_thinking_goes_back_unchanged_and_in_order(models, model):
    await models.complete(asking(*await one_step(models, model)))
    assert (kinds(model), model.refusals) == ([THOUGHT], [])
    assert model.requests[-1].messages[1]["content"] == "I'll look."


async def test_an_earlier_turns_thinking_goes_back_only_after_what_it_followed(models, model):
    turn = await one_step(models, model, BEFORE)
    turn += [(await models.complete(asking(BEFORE, *turn))).message, HI]
    await models.complete(asking(BEFORE, *turn))
    assert kinds(model) == [THOUGHT, ["thinking", "redacted_thinking", "text"]]
    turn += [(await models.complete(asking(AFTER, *turn))).message, HI]
    await models.complete(asking(AFTER, *turn))
    assert kinds(model) == [
        ["text", "tool_use"],
        ["text"],
        ["thinking", "redacted_thinking", "text"],
    ]
    assert model.refusals == []


@pytest.mark.parametrize(
    ("generation", "sent", "refusals"), [(OLD, THOUGHT, 0), (NEW, ["text", "tool_use"], 1)]
)
async def test_a_prompt_that_changes_in_mid_turn(connect, model, generation, sent, refusals):
    model.generation = generation
    models = await connect(model.toml() + 'reasoning_effort = "high"')
    steps = await one_step(models, model, BEFORE)
    model.refusals.clear()
    for _ in range(2):
        await models.complete(asking(AFTER, *steps))
    assert (kinds(model), len(model.refusals)) == ([sent], refusals)


async def test_a_budget_waits_for_the_next_turn_if_this_one_began_without(connect, model):
    model.generation = OLD
    steps = await one_step(await connect(model.toml()), model)
    models = await connect(model.toml() + 'reasoning_effort = "high"')
    reply = await models.complete(asking(*steps))
    await models.complete(asking(*steps, reply.message, HI))
    assert ["thinking" in seen.body for seen in model.requests] == [False, False, True]


@pytest.mark.parametrize(
    ("generation", "effort", "sent"),
    [
        (NEW, "", {}),
        (NEW, "high", {"thinking": {"type": "adaptive"}} | HIGH),
        (NEW, "minimal", {"thinking": {"type": "adaptive"}} | LOW),
        (NEW, "none", {"thinking": {"type": "between_tools"}} | LOW),
        (ALWAYS_THINKS, "none", LOW),
        (OLD, "none", {"thinking": {"type": "disabled"}}),
        (OLD, "low", {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
        (OLD, "max", {"thinking": {"type": "enabled", "budget_tokens": 4096}}),
    ],
)
async def test_effort_takes_the_form_that_the_model_knows(connect, model, generation, effort, sent):
    model.generation = generation
    models = await connect(model.toml() + f'reasoning_effort = "{effort}"')
    await models.complete(asking())
    model.refusals.clear()
    await models.complete(asking())
    assert (thinking_of(model.requests[-1]), model.refusals) == (sent, [])


async def test_a_hurried_call_does_not_think(connect, model):
    extra = 'extra_body.thinking = { type = "adaptive" }\nextra_body.output_config.effort = "max"'
    models = await connect(model.toml() + f'reasoning_effort = "high"\n{extra}')
    await models.complete(asking(hurried=True))
    assert thinking_of(model.requests[0]) == {"thinking": {"type": "between_tools"}} | LOW


async def test_a_refused_extra_body_is_reported(connect, model):
    models = await connect(model.toml() + 'extra_body.thinking = { type = "disabled" }')
    with pytest.raises(RequestRejected, match="between_tools"):
        await models.complete(asking())


async def test_the_cache_serves_all_up_to_the_first_change(models, model):
    model.caches = True
    lasting = "Lasting. " * 100

    async def cost(facts, *messages):
        system = Message("system", lasting + facts * 100)
        return (await models.complete(asking(system, *messages, lasting_chars=len(lasting)))).call

    long = Message("user", "word " * 100)
    first = await cost("One. ", long)
    assert first.cached_tokens == 0 and first.prompt_tokens > 475
    # More blocks than the server looks back over.
    model.will(Reply(calls=[tool_call("look", {"at": n}) for n in range(25)]))
    steps = answered((await models.complete(asking())).message)[1:]
    assert (await cost("One. ", long, *steps)).cached_tokens == first.prompt_tokens
    another_chat, another_fact = await cost("One. ", HI), await cost("Two. ", long)
    assert 225 < another_fact.cached_tokens < 350 < another_chat.cached_tokens


async def test_a_call_that_is_made_once_is_not_cached(models, model):
    await models.complete(Request("summary", [BEFORE, HI]))
    assert "cache_control" not in str(model.requests[0].body)


async def test_a_server_that_knows_no_cache_marks_gets_none(models, model):
    model.will(Failure(400, "messages.0.content.0.cache_control: Extra inputs are not permitted"))
    for _ in range(2):
        await models.complete(asking())
    assert ["cache_control" in str(seen.body) for seen in model.requests] == [True, False, False]


async def test_blank_texts_are_not_sent(models, model):
    blank = Message("user", " \n")
    await models.complete(asking(replace(blank, role="system"), blank))
    assert model.requests[0].messages == [{"role": "user", "content": "(Nothing.)"}]


async def test_a_paused_answer_goes_on(models, model):
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": '{"q": "x"}'}
    events = [*block_events(0, {"type": "text", "text": "Searching."}), *block_events(1, search)]
    model.will(Events([*events, *ending("pause_turn", {"input_tokens": 7})]), "Found.")
    reply = await models.complete(asking())
    assert (reply.message.content, reply.call.prompt_tokens) == ("Searching.\n\nFound.", 107)
    assert model.requests[1].body["messages"][-1]["content"][1] == search | {"input": {"q": "x"}}


def error(kind, message):
    return Events([{"type": "error", "error": {"type": kind, "message": message}}])


@pytest.mark.parametrize(
    ("step", "attempts", "kind", "said"),
    [
        (error("overloaded_error", "Overloaded"), 2, ModelError, "529: Overloaded. Try again"),
        (error("invalid_request_error", "No"), 1, RequestRejected, "400: No"),
        (Reply("So", finish="model_context_window_exceeded"), 1, ContextOverflow, "window"),
        (Reply("So", finish="schema_enforcement_failed"), 2, ModelError, "does not fit"),
        (Failure(400, "Your credit balance is too low"), 1, ModelError, "account's credit"),
        (Events([{"type": "content_block_delta", "index": 3}]), 2, ModelError, "format"),
        (
            Events([*block_events(0, {"type": "text", "text": "x" * 8_000_001})]),
            2,
            ModelError,
            "never ends",
        ),
    ],
)
async def test_failures(connect, model, step, attempts, kind, said):
    model.default = step
    with pytest.raises(kind, match=said):
        await (await connect(model.toml() + "retries = 1")).complete(asking())
    assert len(model.requests) == attempts


async def test_an_answer_that_is_not_streamed(models, model):
    blocks = [
        {"type": "text", "text": "Hi"},
        {"type": "tool_use", "id": "a", "name": "look", "input": {"at": 1}},
    ]
    whole = {"type": "message", "content": blocks, "stop_reason": "tool_use"}
    model.will(Raw(json.dumps(whole).encode(), "application/json"))
    message = (await models.complete(asking())).message
    assert (message.content, message.tool_calls[0].parsed_arguments()) == ("Hi", {"at": 1})


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/messages"])
async def test_the_address_may_lack_its_version(connect, model, path):
    models = await connect(model.toml().replace("/v1", path) + 'api = "anthropic"')
    assert (await models.complete(asking())).message.content == "ok"
    assert await models.transcribe("note.ogg", b"hello") == "hello"


async def test_the_sdk_takes_nothing_from_the_environment(connect, model, monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "PROFILE", "WORKSPACE_ID"):
        monkeypatch.setenv(f"ANTHROPIC_{name}", KEY)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Mine: private")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/elsewhere")
    await (await connect(model.toml())).complete(asking())
    assert "private" not in str(model.requests[0].headers)
    with pytest.raises(ModelError, match="401"):
        await (await connect(model.toml().replace(KEY, ""))).complete(asking())


async def test_a_model_with_a_lower_limit_on_answers_is_asked_for_less(models, model):
    said = "max_tokens: 8192 > 4096, which is the maximum allowed number of output tokens for small"
    model.fast_script.append(Failure(400, said))
    for tier in ("fast", "fast", "primary"):
        await models.complete(asking(tier=tier))
    assert [seen.body["max_tokens"] for seen in model.requests] == [8192]
    assert [seen.body["max_tokens"] for seen in model.fast_requests] == [8192, 4096, 4096]
