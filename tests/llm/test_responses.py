"""What only OpenAI's Responses API has."""

import json

import pytest

from aidaemon.core.errors import ContextOverflow, ModelError, RequestRejected
from aidaemon.core.messages import Message
from tests.fakes.model import Failure, Raw, Reply
from tests.fakes.native import Events
from tests.fakes.responses import item_events
from tests.llm.calling import HI, A, B, answered, asking

DONE = {"type": "response.completed", "response": {}}


@pytest.fixture
def api():
    return "responses"


def kinds(model):
    return [item.get("phase") or item.get("type") for item in model.requests[-1].body["input"][1:]]


async def test_reasoning_and_phases_go_back_in_order(models, model):
    model.thinks = True
    model.will(Reply("I'll look.", [A, B]))
    turn = answered((await models.complete(asking())).message)
    await models.complete(asking(*turn, (await models.complete(asking(*turn))).message, HI))
    calls = ["function_call"] * 2 + ["function_call_output"] * 2
    assert kinds(model) == ["reasoning", "commentary", *calls, "reasoning", "final_answer", None]
    assert model.refusals == []


async def test_reasoning_that_came_without_content_stays_behind(models, model):
    model.thinks = True
    model.will(Failure(400, "Unknown parameter: 'include'."), Reply("I'll look.", [A]))
    await models.complete(asking(*answered((await models.complete(asking())).message)))
    assert kinds(model) == ["commentary", "function_call", "function_call_output"]


@pytest.mark.parametrize(
    ("efforts", "least"),
    [
        (("none", "high"), "none"),
        (("minimal", "low"), "minimal"),
        (("low",), "low"),
        (("high",), None),
        ((), None),
    ],
)
async def test_a_hurried_call_thinks_as_little_as_the_model_allows(connect, model, efforts, least):
    model.efforts = efforts
    models = await connect(
        model.toml() + 'reasoning_effort = "high"\nextra_body.reasoning.effort = "max"'
    )
    await models.complete(asking(hurried=True))
    model.refusals.clear()
    await models.complete(asking(hurried=True))
    assert (model.requests[-1].body.get("reasoning", {}).get("effort"), model.refusals) == (
        least,
        [],
    )


async def test_extra_body_adds_to_the_effort(connect, model):
    toml = 'reasoning_effort = "high"\nextra_body.reasoning.summary = "auto"'
    await (await connect(model.toml() + toml)).complete(asking())
    assert model.requests[0].body["reasoning"] == {"effort": "high", "summary": "auto"}


@pytest.mark.parametrize("takes_them", [True, False])
async def test_the_lasting_start_is_marked_for_models_that_take_marks(connect, model, takes_them):
    model.takes_breakpoints, model.cached_tokens = takes_them, 64
    models = await connect(model.toml() + 'preset = "openai"')
    reply = await models.complete(asking(Message("system", "Lasting. Fact."), HI, lasting_chars=8))
    (seen,) = model.requests
    assert str(seen.body).count("prompt_cache_breakpoint") == 2 * takes_them
    assert (seen.system, reply.call.cached_tokens) == ("Lasting. Fact.", 64)


async def test_a_refusal_is_shown(models, model):
    item = {"type": "message", "content": [{"type": "refusal", "refusal": "I won't."}]}
    model.will(Events([*item_events(0, item), DONE]))
    assert (await models.complete(asking())).message.content == "I won't."


def failed(code):
    return Events(
        [{"type": "response.failed", "response": {"error": {"code": code, "message": "No"}}}]
    )


@pytest.mark.parametrize(
    ("step", "attempts", "kind", "said"),
    [
        (failed("server_error"), 2, ModelError, "500: No. Try again"),
        (failed("invalid_prompt"), 1, RequestRejected, "400: No"),
        (failed("context_length_exceeded"), 1, ContextOverflow, "context_tokens"),
        (Events([{"type": "error", "code": "insufficient_quota"}]), 1, ModelError, "credit"),
        (
            Events([{"type": "error", "error": {"type": "invalid_request_error"}}]),
            1,
            RequestRejected,
            "400",
        ),
        (
            Events([{"type": "response.output_text.delta", "output_index": 0, "delta": 5}]),
            2,
            ModelError,
            "format",
        ),
        (
            Events([*item_events(0, {"type": "reasoning", "encrypted_content": "x" * 8_000_001})]),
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
    output = [
        {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]},
        {"type": "function_call", "call_id": "a", "name": "look", "arguments": '{"at": 1}'},
    ]
    model.will(
        Raw(json.dumps({"status": "completed", "output": output}).encode(), "application/json")
    )
    message = (await models.complete(asking())).message
    assert (message.content, message.tool_calls[0].parsed_arguments()) == ("Hi", {"at": 1})
