"""How an answer on /v1 ends: failures, cuts and usage."""

import asyncio
import json

import openai
import pytest

from aidaemon.web.completions.shown import Shown
from tests.fakes.model import Failure, Gate, Raw, Reply, call
from tests.harness import CHAT_TOKEN, TOKEN
from tests.web.test_completions import complete, said

both_ways = pytest.mark.parametrize("stream", [False, True])


def streamed(*texts, usage=None):
    deltas = [({"content": text}, None) for text in texts] + [({}, "stop")]
    chunks = [{"choices": [{"index": 0, "delta": d, "finish_reason": f}]} for d, f in deltas]
    chunks += [{"choices": [], "usage": usage}] if usage else []
    events = [*map(json.dumps, chunks), "[DONE]"]
    return Raw("".join(f"data: {event}\n\n" for event in events).encode())


async def chunks_of(client, stream, **options):
    answer = await client.chat.completions.create(
        model="aidaemon", messages=said("hi"), stream=stream, **options
    )
    return [chunk async for chunk in answer] if stream else [answer]


@both_ways
@pytest.mark.parametrize(
    ("step", "status", "code"),
    [
        (Failure(401), 502, "model_error"),
        ("", 502, "model_error"),
        (Failure(400, "No."), 400, "request_rejected"),
        (Failure(400, "maximum context length"), 400, "context_length_exceeded"),
    ],
)
async def test_a_failure_has_a_status_and_is_not_sent_again(
    client, model, stream, step, status, code
):
    model.default = step
    with pytest.raises(openai.APIStatusError) as raised:
        await complete(client, said("hi"), stream=stream)
    assert (raised.value.status_code, raised.value.code) == (status, code)
    assert raised.value.request.headers["x-stainless-retry-count"] == "0"


@pytest.mark.parametrize("name", ["aidaemon", "aidaemon-fast"])
async def test_the_daily_limit_counts_both_models_and_is_a_429(site, name):
    await site.start(provider="daily_token_limit = 50")
    body = {"model": name, "messages": said("hi")}
    for status in (200, 429):
        response = await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
        assert response.status == status


async def test_a_turn_that_reaches_a_limit_is_an_answer_only_if_it_got_somewhere(site, model):
    await site.start("[turns]\nmax_steps = 1")
    model.will(call("read_file", path="."))
    asked = {"json": {"messages": said("hi")}}
    whole = await (await site.request("POST", "/v1/chat/completions", **asked)).json()
    assert whole["choices"][0]["finish_reason"] == "length"
    await site.stop()
    await site.start("[turns]\ntimeout_secs = 0.1")
    model.will(Gate())
    assert (await site.request("POST", "/v1/chat/completions", **asked)).status == 504


async def test_a_commands_complaint_is_an_answer(client):
    assert "no skill" in (await complete(client, said("/skill no-such-skill"))).lower()


@both_ways
async def test_after_a_tool_has_run_no_client_is_invited_to_retry(client, model, stream):
    model.will(call("write_file", path="a.txt", content="a"), Failure(401))
    with pytest.raises(openai.APIError, match="Before that, I ran write_file") as raised:
        await complete(client, said("hi"), stream=stream)
    assert getattr(raised.value, "status_code", None) == (None if stream else 400)
    assert len(model.requests) == 2


async def test_a_retry_after_a_failure_stays_in_its_conversation(client, model):
    talk = ["please review this PR", await complete(client, said("please review this PR"))]
    model.will(Failure(401))
    with pytest.raises(openai.InternalServerError):
        await complete(client, said(*talk, "yes, go on"))
    await complete(client, said(*talk, "yes, go on"))
    assert model.requests[-1].active == ["Code Review"]


async def test_a_failure_in_mid_stream_is_its_last_event(client, site, model):
    model.will(Reply("Half an ans", broken=True), Failure(401))
    body = {"messages": said("hi"), "stream": True}
    text = await (await site.request("POST", "/v1/chat/completions", TOKEN, json=body)).text()
    *events, done = (line.removeprefix("data: ") for line in text.split("\n\n") if line)
    *chunks, last = map(json.loads, events)
    assert "".join(c["choices"][0]["delta"]["content"] for c in chunks) == "Half an ans"
    assert last["error"]["message"].startswith("I couldn't answer")
    assert done == "[DONE]"


async def test_a_daemon_that_stops_ends_its_streams_with_an_error(client, site, model):
    model.will(Reply("Half an ans", stalls=True))
    answer = await client.chat.completions.create(model="x", messages=said("hi"), stream=True)
    stopping = asyncio.create_task(site.stop())
    with pytest.raises(openai.APIError, match="Send the message again"):
        _ = [chunk async for chunk in answer]
    await stopping


async def test_a_silent_stream_is_begun_after_a_while(client, model, monkeypatch):
    monkeypatch.setattr("aidaemon.web.completions.response._SILENCE_SECS", 0.01)
    model.will(gate := Gate())
    answer = await client.chat.completions.create(model="x", messages=said("hi"), stream=True)
    gate.open()
    assert "".join([chunk.choices[0].delta.content or "" async for chunk in answer]) == "ok"


@both_ways
@pytest.mark.parametrize("reason", ["stop", "length"])
async def test_why_the_model_stopped_is_passed_on(client, model, stream, reason):
    model.will(Reply("Some of it", finish=reason))
    assert (await chunks_of(client, stream))[-1].choices[0].finish_reason == reason


@both_ways
async def test_usage_has_the_cached_tokens(client, model, stream):
    counts = {"prompt_tokens": 90, "completion_tokens": 5}
    model.will(streamed("Hi", usage=counts | {"prompt_tokens_details": {"cached_tokens": 64}}))
    usage = (await chunks_of(client, stream, stream_options={"include_usage": True}))[-1].usage
    assert (usage.total_tokens, usage.prompt_tokens_details.cached_tokens) == (95, 64)


@pytest.mark.parametrize(
    "pieces", [("Nice \ud83d", "\ude00 day."), ("Nice\0", " day."), (" \nNice", " day.\n\n\n")]
)
async def test_a_reply_that_was_mended_is_streamed_once(client, model, pieces):
    model.will(streamed(*pieces))
    text = await complete(client, said("hi"), stream=True)
    assert (text.count("Nice"), text.count("day")) == (1, 1)


@pytest.mark.parametrize(
    ("stream", "stored"),
    [
        ("Hm, let me see.</think>It is four.", "It is four."),
        ("Use the key sk-1234 for the staging server.", "Use the key [x] for the staging server."),
        ("One.\n\nOne.\n\nTwo.", "One.\n\nTwo."),
        ("\ufffd\ufffd", "😀"),
    ],
)
def test_only_what_the_reply_adds_follows_a_stream_that_differs(stream, stored):
    shown = Shown()
    shown.add(stream)
    assert shown.rest_of(f"{stored}\n\nNote: It was cut.") == "\n\nNote: It was cut."


async def test_a_model_is_found_by_its_name(client):
    for name in ("aidaemon", "aidaemon-fast"):
        assert (await client.models.retrieve(name)).id == name
    with pytest.raises(openai.NotFoundError) as raised:
        await client.models.retrieve("meta/llama")
    assert raised.value.code == "model_not_found"
