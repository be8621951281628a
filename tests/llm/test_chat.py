"""What is particular to chat completions, and to the servers that speak it."""

import json

import pytest

from aidaemon.core.errors import ContextOverflow, ModelError
from aidaemon.core.messages import Message, ToolCall
from tests.fakes.model import Failure, Raw, Reply
from tests.llm.calling import FALLBACK, HI, A, B, answered, asking, events_of


def sse(*chunks):
    return Raw("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode())


def deltas(*parts):
    end = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    return sse(*({"choices": [{"delta": part}]} for part in parts), end)


def whole(body):
    return Raw(json.dumps(body).encode(), "application/json")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<think>Let me see.</think>\n\nIt is four.", "It is four."),
        ("\n<thinking>a < b</thinking>Yes", "Yes"),
        ("<think>Never finished", ""),
        ("The <think>tag</think> is literal.", "The <think>tag</think> is literal."),
        ("<table> is a tag", "<table> is a tag"),
    ],
)
async def test_a_think_block_at_the_start_is_not_shown(models, model, written, shown):
    model.will(written)
    *pieces, reply = await events_of(models)
    assert "".join(piece.text for piece in pieces) == reply.message.content == shown


async def test_done_makes_an_answer_whole_without_a_finish_reason(models, model):
    unended = sse({"choices": [{"delta": {"content": "Say\ndata: [DONE]"}}]})
    model.will(Raw(unended.body + b"data: [DONE]\n\n"), unended, Raw(b"\ndata: [DONE]\n\n"))
    assert (await models.complete(asking())).message.content == "Say\ndata: [DONE]"
    for _ in range(2):
        with pytest.raises(ModelError, match="broke off"):
            await models.complete(asking())


CALL_STYLES = {
    "no index": deltas({"tool_calls": [A]}, {"tool_calls": [B]}),
    "one index": deltas({"tool_calls": [A | {"index": 0}, B | {"index": 0}]}),
    "one index and id": deltas(*({"tool_calls": [c | {"index": 0, "id": "x"}]} for c in (A, B))),
    "one index, no ids": deltas({"tool_calls": [c | {"index": 0, "id": None} for c in (A, B)]}),
    "the name in each piece": deltas(
        *(
            {"tool_calls": [{"index": 0, "function": {"name": "look", "arguments": piece}}]}
            for piece in ("", '{"at"', ': "a"}', "", '{"at": ', '"b"}', "")
        )
    ),
    "a call given again at the end": deltas(
        *({"tool_calls": [c | {"index": 0}]} for c in (A, B, B))
    ),
    "a missing id": Reply(calls=[A | {"id": None}, B]),
    "object arguments": deltas(
        {"tool_calls": [A, B | {"function": {"name": "look", "arguments": {"at": "b"}}}]}
    ),
    "not streamed": whole({"choices": [{"message": {"content": None, "tool_calls": [A, B]}}]}),
}


@pytest.mark.parametrize("step", CALL_STYLES.values(), ids=CALL_STYLES)
async def test_tool_calls_make_the_round_trip_in_every_style(models, model, step):
    model.will(step)
    message = (await models.complete(asking())).message
    assert [call.parsed_arguments() for call in message.tool_calls] == [{"at": "a"}, {"at": "b"}]
    await models.complete(asking(*answered(message)))
    _, sent, *results = model.requests[-1].messages
    assert [c["id"] for c in sent["tool_calls"]] == [r["tool_call_id"] for r in results]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("", "{}"), ("a.b c", ""), ("look", "[1]"), ("look", '{"a": '), ("look", "null")],
)
async def test_a_malformed_call_goes_back_in_a_valid_form(models, model, name, arguments):
    message = Message("assistant", "", (ToolCall("", name, arguments),))
    await models.complete(asking(*answered(message)))
    assert model.requests[0].messages[1]["tool_calls"][0]["function"]["arguments"] == "{}"


async def test_ids_that_recur_in_later_turns_are_made_unique(models, model):
    model.will(Reply(calls=[A]))
    turn = [*answered((await models.complete(asking())).message), Message("assistant", "Done")]
    await models.complete(asking(*turn, *turn, HI))
    ids = [m["tool_call_id"] for m in model.requests[-1].messages if m["role"] == "tool"]
    assert ids[0] == "one" != ids[1]


async def test_a_providers_own_fields_go_back_to_it_alone(connect, model, spare):
    models = await connect(model.toml() + "retries = 0\n" + spare.toml(FALLBACK))
    model.own_fields = {"reasoning_content", "extra_content"}
    signed = A | {"extra_content": {"google": {"thought_signature": "abc"}}}
    thoughts = [{"reasoning_content": "Let me "}, {"reasoning_content": "look."}]
    model.will(deltas(*thoughts, {"tool_calls": [signed]}), Failure(429))
    message = (await models.complete(asking())).message
    await models.complete(asking(*answered(message)))
    own, other = model.requests[1].messages[1], spare.requests[0].messages[1]
    assert (own["reasoning_content"], own["tool_calls"]) == ("Let me look.", [signed])
    assert set(other) == {"role", "content", "tool_calls"}
    assert spare.requests[0].last == "result 0"


@pytest.mark.parametrize(
    ("complaint", "gone", "new"),
    [
        ("Unsupported parameter: 'max_tokens'.", "max_tokens", {"max_completion_tokens"}),
        ("max_tokens is too large: 8192. At most 4096.", "max_tokens", set()),
        ("Unknown field stream_options", "stream_options", set()),
        ("gemma does not support tools", "tools", set()),
    ],
)
async def test_a_refused_parameter_is_changed_and_remembered(models, model, complaint, gone, new):
    model.default = lambda seen: Failure(400, complaint) if gone in seen.body else "ok"
    await models.complete(asking())
    await models.complete(asking())
    first, second, third = (set(seen.body) for seen in model.requests)
    assert second == third == first - {gone} | new


async def test_ids_are_shortened_for_a_server_that_demands_it(models, model):
    complaint = "Tool call id was one but must be a-z, A-Z, 0-9, with a length of 9."
    model.will(Reply(calls=[A]), Failure(400, complaint))
    await models.complete(asking(*answered((await models.complete(asking())).message)))
    sent = model.requests[-1].messages[-1]["tool_call_id"]
    assert len(sent) == 9 and sent.isalnum()


@pytest.mark.parametrize(
    ("preset", "keys"),
    [("openai", {"max_completion_tokens", "stream_options"}), ("mistral", {"max_tokens"})],
)
async def test_presets_start_in_their_own_dialect(connect, model, preset, keys):
    await (await connect(model.toml() + f'preset = "{preset}"')).complete(asking())
    assert set(model.requests[0].body) == {"model", "messages", "stream", "tools"} | keys


@pytest.mark.parametrize(
    ("step", "kind", "fix"),
    [
        (sse({"error": {"message": "Over the context length"}}), ContextOverflow, "context_"),
        (whole({"error": {"message": "Pay up", "code": 402}}), ModelError, "Pay up.*credit"),
    ],
)
async def test_an_error_that_comes_with_status_200_is_read(connect, model, step, kind, fix):
    models = await connect(model.toml())
    model.default = step
    with pytest.raises(kind, match=fix):
        await models.complete(asking())
    assert len(model.requests) == 1


MISSHAPEN = {
    "a list": whole([1]),
    "null": sse(None),
    "odd choices": sse({"choices": "text"}),
    "odd content": deltas({"content": 7}),
    "odd calls": deltas({"tool_calls": ["look"]}),
    "odd usage": sse({"usage": {"prompt_tokens": float("inf")}}),
    "an error": sse({"error": {"message": "Overloaded"}}),
    "endless": deltas(*[{"content": "x" * 100_000}] * 90),
}


@pytest.mark.parametrize("step", MISSHAPEN.values(), ids=MISSHAPEN)
async def test_a_misshapen_answer_is_an_error_and_the_next_call_works(models, model, step):
    model.will(step)
    with pytest.raises(ModelError, match=r"127\.0\.0\.1"):
        await models.complete(asking())
    assert (await models.complete(asking())).message.content == "ok"


async def test_a_key_in_extra_body_is_a_secret(site, model):
    model.own_keys = {"gateway", "eos_token"}
    fields = 'gateway = [{ api_key = "zq8Kd92LmXw0" }], eos_token = "<|im_end|>"'
    await site.start(provider=f"extra_body = {{ {fields} }}")
    model.default = lambda seen: Failure(
        400, f"Got {seen.body['gateway']} {seen.body['eos_token']}"
    )
    assert "[{'api_key': '[redacted]'}] <|im_end|>" in await site.reply("hi")
