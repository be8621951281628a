import asyncio
import json
import socket
import time
from contextlib import AsyncExitStack
from datetime import UTC
from email.utils import formatdate

import pytest

from aidaemon.core.clock import DAY
from aidaemon.core.errors import ContextOverflow, ModelError, RequestRejected
from aidaemon.core.events import Retrying, TextDelta
from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.models import Models
from aidaemon.llm.wire import Request
from aidaemon.operations.spending import Spending
from aidaemon.settings import load_config
from aidaemon.store.database import open_database
from tests.fakes.model import KEY, Failure, FakeModel, Gate, Raw, Reply, tool_call

HI = Message("user", "hi")
TOOLS = [{"name": "look", "description": "Look.", "parameters": {"type": "object"}}]
AT_ONCE = {"Retry-After": "0"}
FALLBACK = "provider.fallbacks"


@pytest.fixture
def now():
    return [1_800_000_000.0]


@pytest.fixture
async def connect(tmp_path, now):
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(open_database(tmp_path / "state"))

        async def connect(toml):
            (tmp_path / "config.toml").write_text(toml)
            await db.flush()
            spending = Spending(db, lambda: now[0], UTC)
            await spending.load()
            models = Models.from_config(load_config(tmp_path / "config.toml"), spending)
            stack.push_async_callback(models.close)
            return models

        yield connect


@pytest.fixture
async def models(connect, model):
    return await connect(model.toml() + "retries = 0")


@pytest.fixture
async def spare():
    async with FakeModel() as server:
        yield server
    assert server.violations == []


def request(*messages, **options):
    return Request("answer", messages or [HI], TOOLS, **options)


async def events_of(models, *messages, **options):
    return [event async for event in models.stream(request(*messages, **options))]


def sse(*chunks):
    return Raw("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode())


def deltas(*parts):
    end = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    return sse(*({"choices": [{"delta": part}]} for part in parts), end)


def whole(body):
    return Raw(json.dumps(body).encode(), "application/json")


def answered(message):
    results = [
        Message("tool", f"result {n}", tool_call_id=c.id) for n, c in enumerate(message.tool_calls)
    ]
    return [HI, message, *results]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Hello there, world", "Hello there, world"),
        ("<think>Let me see.</think>\n\nIt is four.", "It is four."),
        ("\n<thinking>a < b</thinking>Yes", "Yes"),
        ("<think>Never finished", ""),
        ("The <think>tag</think> is literal.", "The <think>tag</think> is literal."),
        ("<table> is a tag", "<table> is a tag"),
        ("Bad \ud83d by\0tes", "Bad \ufffd bytes"),
        ("", ""),
    ],
)
async def test_the_stream_shows_what_the_message_holds(models, model, written, shown):
    model.will(written)
    *pieces, reply = await events_of(models)
    assert "".join(piece.text for piece in pieces) == reply.message.content == shown


@pytest.mark.parametrize(
    ("options", "name"), [({}, "big"), ({"tier": "fast"}, "small"), ({"model": "x"}, "x")]
)
async def test_each_call_reports_its_model_and_tokens(models, options, name):
    call = (await models.complete(request(**options))).call
    assert (call.model, call.prompt_tokens, call.completion_tokens) == (name, 100, 10)


async def test_missing_usage_is_estimated(models, model):
    model.will(Reply("x" * 40, usage=None))
    call = (await models.complete(request())).call
    assert (call.estimated, call.completion_tokens) == (True, 10)


A, B = tool_call("look", {"at": "a"}, "one"), tool_call("look", {"at": "b"}, "two")
CALL_STYLES = {
    "indexed": Reply(calls=[A, B]),
    "no index": deltas({"tool_calls": [A]}, {"tool_calls": [B]}),
    "one index": deltas({"tool_calls": [A | {"index": 0}, B | {"index": 0}]}),
    "a missing id": Reply(calls=[A | {"id": None}, B]),
    "object arguments": deltas(
        {"tool_calls": [A, B | {"function": {"name": "look", "arguments": {"at": "b"}}}]}
    ),
    "not streamed": whole({"choices": [{"message": {"content": None, "tool_calls": [A, B]}}]}),
}


@pytest.mark.parametrize("step", CALL_STYLES.values(), ids=CALL_STYLES)
async def test_tool_calls_make_the_round_trip_in_every_style(models, model, step):
    model.will(step)
    message = (await models.complete(request())).message
    assert [call.parsed_arguments() for call in message.tool_calls] == [{"at": "a"}, {"at": "b"}]
    await models.complete(request(*answered(message)))
    _, sent, *results = model.requests[-1].messages
    assert [c["id"] for c in sent["tool_calls"]] == [r["tool_call_id"] for r in results]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("", "{}"), ("a.b c", ""), ("look", "[1]"), ("look", '{"a": '), ("look", "null")],
)
async def test_a_malformed_call_goes_back_in_a_valid_form(models, model, name, arguments):
    message = Message("assistant", "", (ToolCall("", name, arguments),))
    await models.complete(request(*answered(message)))
    assert model.requests[0].messages[1]["tool_calls"][0]["function"]["arguments"] == "{}"


async def test_ids_that_recur_in_later_turns_are_made_unique(models, model):
    model.will(Reply(calls=[A]))
    turn = [*answered((await models.complete(request())).message), Message("assistant", "Done")]
    await models.complete(request(*turn, *turn, HI))
    ids = [m["tool_call_id"] for m in model.requests[-1].messages if m["role"] == "tool"]
    assert ids[0] == "one" != ids[1]


async def test_a_providers_own_fields_go_back_to_it_alone(connect, model, spare):
    models = await connect(model.toml() + "retries = 0\n" + spare.toml(FALLBACK))
    model.own_fields = {"reasoning_content", "extra_content"}
    signed = A | {"extra_content": {"google": {"thought_signature": "abc"}}}
    thoughts = [{"reasoning_content": "Let me "}, {"reasoning_content": "look."}]
    model.will(deltas(*thoughts, {"tool_calls": [signed]}), Failure(429))
    message = (await models.complete(request())).message
    await models.complete(request(*answered(message)))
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
    await models.complete(request())
    await models.complete(request())
    first, second, third = (set(seen.body) for seen in model.requests)
    assert second == third == first - {gone} | new


async def test_ids_are_shortened_for_a_server_that_demands_it(models, model):
    complaint = "Tool call id was one but must be a-z, A-Z, 0-9, with a length of 9."
    model.will(Reply(calls=[A]), Failure(400, complaint))
    await models.complete(request(*answered((await models.complete(request())).message)))
    sent = model.requests[-1].messages[-1]["tool_call_id"]
    assert len(sent) == 9 and sent.isalnum()


@pytest.mark.parametrize(
    ("preset", "keys"),
    [("openai", {"max_completion_tokens", "stream_options"}), ("mistral", {"max_tokens"})],
)
async def test_presets_start_in_their_own_dialect(connect, model, preset, keys):
    await (await connect(model.toml() + f'preset = "{preset}"')).complete(request())
    assert set(model.requests[0].body) == {"model", "messages", "stream", "tools"} | keys


async def test_openais_environment_never_reaches_another_server(connect, model, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Mine: private")
    await (await connect(model.toml())).complete(request())
    assert "private" not in str(model.requests[0].headers)


@pytest.mark.parametrize(
    ("reply", "warning"),
    [
        (Reply("a", usage=(4096, 1)), "OLLAMA_CONTEXT_LENGTH"),
        (Reply("a", usage=(2050, 1)), "OLLAMA_CONTEXT_LENGTH"),
        (Reply("a", usage=(6000, 1), finish="length"), "max_output_tokens"),
        (Reply("a", usage=(5000, 1)), ""),
    ],
)
async def test_silent_cuts_are_explained(models, model, reply, warning):
    model.will(reply)
    said = (await models.complete(request(Message("user", "word " * 4800)))).warning
    assert warning in said and bool(said) == bool(warning)


async def test_a_retry_waits_as_told_and_voids_the_text_before_it(connect, model):
    models = await connect(model.toml())
    model.will(Reply("Half", broken=True), Failure(429, headers={"Retry-After": "0.1"}), "Full")
    half, first, second, full, reply = await events_of(models)
    assert (half, full, type(first)) == (TextDelta("Half"), TextDelta("Full"), Retrying)
    assert "after 0.1 s" in second.reason and reply.message.content == "Full"


@pytest.mark.parametrize(
    ("step", "attempts", "kind", "fix"),
    [
        (Failure(503, headers=AT_ONCE), 3, ModelError, "Try again"),
        (Failure(429, "too many tokens", AT_ONCE), 3, ModelError, "Try again"),
        (Failure(429, headers={"Retry-After": "1000"}), 1, ModelError, "wait 1,000 s"),
        (
            lambda _: Failure(
                429, headers={"Retry-After": formatdate(time.time() + DAY, usegmt=True)}
            ),
            1,
            ModelError,
            "wait 86,",
        ),
        (Failure(429, "insufficient_quota"), 1, ModelError, "credit"),
        (Failure(401), 1, ModelError, "provider.api_key"),
        (Failure(404), 1, ModelError, "the model big"),
        (Failure(400, "No thanks"), 1, RequestRejected, "No thanks"),
        (Failure(400, "prompt is too long"), 1, ContextOverflow, "context_tokens"),
        (sse({"error": {"message": "Over the context length"}}), 1, ContextOverflow, "context_"),
        (whole({"error": {"message": "Pay up", "code": 402}}), 1, ModelError, "Pay up.*credit"),
    ],
)
async def test_only_what_may_pass_is_retried(connect, model, step, attempts, kind, fix):
    models = await connect(model.toml())
    model.default = step
    with pytest.raises(kind, match=fix):
        await models.complete(request())
    assert len(model.requests) == attempts


NONSENSE = {
    "empty": Raw(b""),
    "a web page": Raw(b"<html>Sign in</html>", "text/html"),
    "not JSON": Raw(b"data: {oops\n\n"),
    "not UTF-8": Raw(b"data: \xff\xfe\n\n"),
    "too deep": Raw(b"data: " + b"[" * 50_000 + b"\n\n"),
    "a list": whole([1]),
    "null": sse(None),
    "odd choices": sse({"choices": "text"}),
    "odd content": deltas({"content": 7}),
    "odd calls": deltas({"tool_calls": ["look"]}),
    "odd usage": sse({"usage": {"prompt_tokens": float("inf")}}),
    "an error": sse({"error": {"message": "Overloaded"}}),
    "endless": deltas(*[{"content": "x" * 100_000}] * 90),
}


@pytest.mark.parametrize("step", NONSENSE.values(), ids=NONSENSE)
async def test_nonsense_is_an_error_and_the_next_call_works(models, model, step):
    model.will(step)
    with pytest.raises(ModelError, match=r"127\.0\.0\.1"):
        await models.complete(request())
    assert (await models.complete(request())).message.content == "ok"


@pytest.mark.parametrize(("hangs_up", "fix"), [(True, "connection"), (False, "timeout_secs")])
@pytest.mark.parametrize("kind", ["text/event-stream", "application/json"])
async def test_a_server_that_stops_in_mid_answer(connect, model, hangs_up, fix, kind):
    async def serve(reader, writer):
        await reader.readuntil(b"}}")
        writer.write(f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n".encode())
        writer.write(b"Transfer-Encoding: chunked\r\n\r\n4\r\n:\n\n\n\r\n")
        if not hangs_up:
            await reader.read()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        limit = 60 if hangs_up else 0.1
        toml = model.toml().replace(model.url, url) + f"retries = 0\ntimeout_secs = {limit}"
        with pytest.raises(ModelError, match=fix):
            await (await connect(toml)).complete(request())


async def test_a_server_that_is_down_is_not_called_slow(connect, model):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        with pytest.raises(ModelError, match="Check that it is up"):
            await (await connect(model.toml().replace(model.url, url) + "retries = 0")).complete(
                request()
            )


async def test_a_refused_key_is_named_where_it_was_set(connect, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model.will(Failure(401))
    toml = f'[provider]\npreset = "openai"\nbase_url = "{model.url}"\nmodels.primary = "big"'
    with pytest.raises(ModelError, match="Check OPENAI_API_KEY"):
        await (await connect(toml)).complete(request())


@pytest.mark.parametrize(
    "step", [Failure(401), Failure(400), Failure(429, headers={"Retry-After": "60"})]
)
async def test_fallback_is_per_call(connect, model, spare, step):
    models = await connect(model.toml() + spare.toml(FALLBACK))
    model.will(step, "first")
    spare.will("second")
    assert (await models.complete(request(model="only-here"))).message.content == "second"
    assert spare.requests[0].body["model"] == "big"
    assert (await models.complete(request())).message.content == "first"


async def test_when_all_fail_every_cause_is_given(connect, model, spare):
    models = await connect(
        model.toml() + "retries = 0\ntimeout_secs = 0.1\n" + spare.toml(FALLBACK).replace(KEY, "x")
    )
    model.will(Gate())
    with pytest.raises(ModelError, match=r"in time.* Then: .*fallbacks\[1\]\.api_key"):
        await models.complete(request())


async def test_the_daily_cap_survives_a_restart_and_resets_at_midnight(connect, model, spare, now):
    toml = model.toml() + "daily_token_limit = 110\n" + spare.toml(FALLBACK)
    models = await connect(toml)
    await models.complete(request())
    for capped in (models, await connect(toml)):
        with pytest.raises(ModelError, match="daily limit of 110"):
            await capped.complete(request())
    now[0] += DAY
    await models.complete(request())
    assert (len(model.requests), spare.requests) == (2, [])


@pytest.mark.parametrize("step", [Failure(504), Reply("Half an answer", broken=True), Gate])
async def test_calls_that_fail_or_are_given_up_count_towards_the_cap(connect, model, step):
    models = await connect(model.toml() + "daily_token_limit = 1\nretries = 0")
    model.will(Failure(429), step := step() if step is Gate else step)
    with pytest.raises(ModelError, match="429"):
        await models.complete(request())
    attempt = asyncio.create_task(models.complete(request()))
    if isinstance(step, Gate):
        await step.reached.wait()
        attempt.cancel()
    await asyncio.gather(attempt, return_exceptions=True)
    with pytest.raises(ModelError, match="daily limit"):
        await models.complete(request())
    assert len(model.requests) == 2


async def test_a_fallback_has_a_cap_of_its_own(connect, model, spare):
    models = await connect(model.toml() + spare.toml(FALLBACK) + "daily_token_limit = 1")
    model.will("ok", Failure(401), Failure(401))
    await models.complete(request())
    await models.complete(request())
    with pytest.raises(ModelError, match=r"fallbacks\[1\]\.daily_token_limit"):
        await models.complete(request())
