"""The limits, errors and fields of particular servers, in the form that they send them."""

import json

import jsonschema
import pytest

from aidaemon.core.errors import ContextOverflow, ModelError, RequestRejected
from aidaemon.core.messages import Message
from aidaemon.llm.failures import Transient, from_status
from aidaemon.llm.wire import Request
from tests.fakes.model import Failure, Raw, Reply, call, tool_call
from tests.llm.calling import FALLBACK, HI, A, answered, asking, events_of
from tests.llm.test_chat import deltas, sse

THINKING = {"reasoning", "reasoning_effort", "thinking", "chat_template_kwargs"}


def error(status, **fields):
    return Raw(json.dumps({"error": fields}).encode(), "application/json", status)


def limited(message, status, limit, prompt):
    def step(seen):
        asked = seen.body["max_tokens"]
        sizes = {"asked": asked, "prompt": prompt, "total": prompt + asked, "limit": limit}
        return "ok" if prompt + asked <= limit else Failure(status, message.format(**sizes))

    return step


PER_MINUTE = (
    "Request too large for model `big` in organization `org_1` service tier `on_demand` on "
    "tokens per minute (TPM): Limit {limit}, Requested {total}, please reduce your message size"
)
CONTEXT = "This model's maximum context length is {limit} tokens"
TOO_MUCH = {
    "Groq": (PER_MINUTE, 413),
    "OpenAI": (PER_MINUTE.replace("minute", "min"), 429),
    "vLLM": (f"{CONTEXT} and your request has {{prompt}} input tokens", 400),
    "older vLLM": (f"{CONTEXT}. However, you requested {{total}} tokens", 400),
}


@pytest.mark.parametrize("refusal", TOO_MUCH.values(), ids=TOO_MUCH)
async def test_a_limit_on_prompt_and_answer_is_learnt(models, model, refusal):
    for prompt in (3000, 3000, 7000, 3000):
        model.default = limited(*refusal, limit=8000, prompt=prompt)
        await models.complete(asking())
    asked = [seen.body["max_tokens"] for seen in model.requests]
    assert asked == [8192, 2000, 2000, 2000, 1000, 2000]
    model.will(Reply("So far", finish="length"))
    assert "limit on tokens" in (await models.complete(asking())).warning


async def test_a_prompt_over_the_minutes_limit_falls_back_or_says_so(connect, model, spare):
    model.default = limited(PER_MINUTE, 413, limit=8000, prompt=9000)
    with pytest.raises(ContextOverflow, match="8,000 tokens a minute") as raised:
        await (await connect(model.toml())).complete(asking())
    assert "context_tokens" not in str(raised.value)
    models = await connect(model.toml() + spare.toml(FALLBACK))
    assert (await models.complete(asking())).message.content == "ok"


async def test_low_credit_shortens_the_answer_until_it_is_gone(models, model):
    said = "You requested up to 8192 tokens, but can only afford {}."
    model.will(Failure(402, said.format("1,670")), "ok", Failure(402, said.format(12)))
    await models.complete(asking())
    with pytest.raises(ModelError, match="credit"):
        await models.complete(asking())
    assert [seen.body["max_tokens"] for seen in model.requests] == [8192, 1670, 8192]


def from_gemini(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "37s"}]
    return [{"error": {"code": 429, "message": "You exceeded your quota", "details": details}}]


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        (from_gemini("GenerateRequestsPerMinutePerProjectPerModel"), {}, 37),
        ({"message": "Quota exceeded.\nPlease retry in 45.5s."}, {}, 45.5),
        ({"message": "Please try again in 1m2.5s. Need 2 more?"}, {}, 62.5),
        ({"message": "Please try again in 250ms"}, {}, 0.25),
        ({"message": "Please retry after 6 seconds."}, {}, 6),
        ({"message": "Slow down"}, {"retry-after-ms": "1500", "retry-after": "2"}, 1.5),
        ({"message": "Try again in a while"}, {}, None),
    ],
)
async def test_a_wait_is_found_wherever_it_is_given(models, body, headers, seconds):
    failure = from_status(models.server, "big", 429, body, headers)
    assert isinstance(failure, Transient) and failure.seconds == seconds


async def test_a_days_quota_is_not_waited_for(connect, model):
    body = json.dumps(from_gemini("GenerateRequestsPerDayPerProjectPerModel-FreeTier"))
    model.default = Raw(body.encode(), "application/json", 429)
    with pytest.raises(ModelError, match=r"429: You exceeded your quota\. The day's quota"):
        await (await connect(model.toml())).complete(asking())
    assert len(model.requests) == 1


async def test_openrouters_real_error_is_given(models, model):
    metadata = {"raw": json.dumps({"error": {"message": "Bad id"}}), "provider_name": "Azure"}
    model.will(error(400, message="Provider returned error", metadata=metadata))
    with pytest.raises(RequestRejected, match=r"\(Azure\): Bad id\.$"):
        await models.complete(asking())


async def test_reasoning_details_go_back_in_whole_blocks(models, model):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted"}
    fragments = [text | {"text": "Let ", "signature": ""}, text | {"text": "me."}]
    fragments += [sealed | {"data": "a"}, sealed | {"data": "b"}, text | {"signature": "S"}]
    model.own_fields = {"reasoning_details"}
    model.will(deltas(*({"reasoning_details": [f]} for f in fragments), {"tool_calls": [A]}))
    await models.complete(asking(*answered((await models.complete(asking())).message)))
    whole = text | {"text": "Let me.", "signature": "S"}
    assert model.requests[1].messages[1]["reasoning_details"] == [whole, *fragments[2:4]]


async def test_claude_on_openrouter_gets_cache_marks(connect, model):
    models = await connect(model.toml() + 'preset = "openrouter"')
    for name in ("anthropic/claude", "openai/gpt"):
        await models.complete(asking(Message("system", "AB"), HI, model=name, lasting_chars=1))
    claude, other = model.requests
    parts = [part for message in claude.messages for part in message["content"]]
    assert [part["text"] for part in parts if "cache_control" in part] == ["A", "B", "hi"]
    assert "cache_control" not in other.text


@pytest.mark.parametrize("preset", ['preset = "deepseek"', ""])
async def test_deepseek_gets_reasoning_on_each_of_its_messages(connect, model, preset):
    def step(seen):
        if "reasoning_content" not in seen.messages[1]:
            return Failure(400, "The `reasoning_content` in the thinking mode must be passed back")
        usage = {"prompt_tokens": 90, "prompt_cache_hit_tokens": 64}
        return sse({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})

    model.own_fields, model.default = {"reasoning_content"}, step
    models = await connect(model.toml() + preset)
    reply = await models.complete(asking(HI, Message("assistant", "Hello"), HI))
    assert (reply.call.cached_tokens, len(model.requests)) == (64, 1 if preset else 2)


async def test_what_another_api_left_in_a_message_is_not_sent(models, model):
    earlier = Message("assistant", "Hello", provider=models.server.name, extra={"anthropic": {}})
    await models.complete(asking(HI, earlier, HI))
    assert set(model.requests[0].messages[1]) == {"role", "content"}


async def test_groq_is_told_that_optional_arguments_may_be_null(connect, model):
    fields = {"at": {"type": "string"}, "how": {"type": "string", "enum": ["near"]}}
    schema = {"type": "object", "properties": fields, "required": ["at"]}
    models = await connect(model.toml() + 'preset = "groq"')
    await models.complete(Request("answer", [HI], [{"name": "look", "parameters": schema}]))
    sent = jsonschema.Draft202012Validator(
        model.requests[0].body["tools"][0]["function"]["parameters"]
    )
    assert sent.is_valid({"at": "a", "how": None}) and not sent.is_valid({"at": None})
    assert fields["how"] == {"type": "string", "enum": ["near"]}


async def test_a_call_that_the_server_refused_is_read_or_asked_for_again(models, model):
    refusal = {"message": "missing properties: 'at'", "code": "tool_use_failed"}
    written = '{"name": "look", "arguments": {"at": null}}'
    model.will(sse({"error": refusal | {"failed_generation": written}}))
    (made,) = (await models.complete(asking())).message.tool_calls
    assert made.parsed_arguments() == {"at": None}
    model.will(error(400, **refusal), call("look", at="a"))
    assert (await models.complete(asking())).message.tool_calls
    assert "missing properties: 'at'" in model.requests[-1].last


@pytest.mark.parametrize("reason", ["content_filter", "content_filter: PROHIBITED_CONTENT"])
async def test_the_user_is_told_of_a_content_filter(models, model, reason):
    model.will(Reply("So far", finish=reason))
    reply = await models.complete(asking())
    assert reply.cut == "content_filter" and "content filter" in reply.warning


async def test_an_answer_that_ends_in_an_error_is_not_whole(models, model):
    model.will(Reply("So far", finish="error"))
    with pytest.raises(ModelError, match="broke off"):
        await models.complete(asking())


def thinking(seen):
    return {key: value for key, value in seen.body.items() if key in THINKING}


OFF = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
HIGH = {"reasoning_effort": "high"}


@pytest.mark.parametrize(
    ("settings", "usual", "hurried"),
    [
        ("", {}, {}),
        ('reasoning_effort = "high"', HIGH, OFF),
        (
            'preset = "gemini"\nextra_body.reasoning_effort = "high"',
            HIGH,
            {"reasoning_effort": "none"},
        ),
        (
            'preset = "deepseek"\nreasoning_effort = "high"',
            HIGH,
            {"thinking": {"type": "disabled"}},
        ),
        (
            'preset = "openrouter"\nreasoning_effort = "high"\nextra_body.reasoning.exclude = true',
            {"reasoning": {"effort": "high", "exclude": True}},
            {"reasoning": {"effort": "none"}},
        ),
        (
            'extra_body.thinking.type = "enabled"',
            {"thinking": {"type": "enabled"}},
            {"thinking": {"type": "disabled"}},
        ),
    ],
)
async def test_each_server_is_told_how_much_to_think(connect, model, settings, usual, hurried):
    model.own_keys = THINKING
    models = await connect(model.toml() + settings)
    await models.complete(asking())
    await models.complete(asking(hurried=True))
    assert list(map(thinking, model.requests)) == [usual, hurried]


@pytest.mark.parametrize("refuses", [False, True])
async def test_a_model_seen_to_think_is_asked_not_to_when_hurried(models, model, refuses):
    model.own_keys = THINKING
    model.will(Reply("ok", extra={"reasoning": "Hm"}))
    model.default = lambda seen: Failure(400, "Bad field") if refuses and thinking(seen) else "ok"
    for _ in range(3):
        await models.complete(asking(hurried=True))
    assert list(map(thinking, model.requests)) == [{}, OFF, *([{}, {}] if refuses else [OFF])]


async def test_the_least_effort_that_a_model_takes_is_remembered(connect, model):
    refusal = Failure(400, "`reasoning_effort` must be one of `low`, `medium`, or `high`")
    model.own_keys = THINKING
    model.will(refusal, refusal)
    models = await connect(model.toml() + 'preset = "groq"')
    for _ in range(2):
        await models.complete(asking(hurried=True))
    assert [s.body["reasoning_effort"] for s in model.requests] == ["none", "minimal", "low", "low"]


async def test_a_level_that_is_refused_with_no_word_of_why_gives_way_to_the_next(connect, model):
    refusal = Failure(400, "Request contains an invalid argument.")
    model.own_keys = THINKING
    model.will(refusal)
    models = await connect(model.toml() + 'preset = "gemini"')
    for _ in range(2):
        await models.complete(asking(hurried=True))
    assert [s.body["reasoning_effort"] for s in model.requests] == ["none", "minimal", "minimal"]


@pytest.mark.parametrize("preset", ["", 'preset = "gemini"'])
async def test_a_refusal_for_another_cause_changes_no_later_call(connect, model, preset):
    model.own_keys = THINKING
    models = await connect(f'{model.toml()}{preset}\nreasoning_effort = "low"')
    model.default = Failure(400, "The prompt was blocked.")
    with pytest.raises(RequestRejected, match="blocked"):
        await models.complete(asking(hurried=True))
    model.default = "ok"
    await models.complete(asking(hurried=True))
    await models.complete(asking())
    first, *_, hurried, usual = map(thinking, model.requests)
    assert (hurried, usual) == (first, {"reasoning_effort": "low"})


async def test_reasoning_is_turned_off_where_it_bars_tools(connect, model):
    refusal = Failure(400, "Function tools with reasoning_effort are not supported for big")
    model.own_keys = THINKING
    model.will(refusal)
    models = await connect(model.toml() + 'api = "chat"\nreasoning_effort = "high"')
    await models.complete(asking())
    await models.complete(Request("summary", [HI]))
    assert [s.body["reasoning_effort"] for s in model.requests] == ["high", "none", "high"]
    model.default = refusal
    with pytest.raises(RequestRejected, match='api to "responses"'):
        await models.complete(asking())


async def test_a_hurried_call_does_not_wait(connect, model, spare):
    models = await connect(model.toml())
    model.will(Failure(503), "ok", Failure(429, headers={"Retry-After": "4"}), Failure(503))
    assert "after 0.0 s" in (await events_of(models, hurried=True))[0].reason
    with pytest.raises(ModelError, match="asks to wait 4 s"):
        await models.complete(asking(hurried=True))
    await (await connect(model.toml() + spare.toml(FALLBACK))).complete(asking(hurried=True))
    assert (len(model.requests), len(spare.requests)) == (4, 1)


@pytest.mark.parametrize(
    ("arguments", "tokens", "cut"),
    [("{}", 8192, "length"), ("{", 8193, "length"), ("{", 50, None), ("{}", 9000, None)],
)
async def test_a_call_that_broke_off_at_the_limit_is_cut_whatever_the_server_says(
    models, model, arguments, tokens, cut
):
    model.will(Reply(calls=[tool_call("look", arguments)], usage=(100, tokens)))
    reply = await models.complete(asking())
    assert (reply.cut, "max_output_tokens" in reply.warning) == (cut, bool(cut))
