"""What every Provider owes, whatever its wire format."""

import asyncio
import re
import socket
import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from aidaemon.core.clock import DAY
from aidaemon.core.errors import ContextOverflow, ModelError, RequestRejected
from aidaemon.core.events import Retrying, TextDelta
from aidaemon.core.messages import Message, ToolCall
from aidaemon.llm.openai_client import OpenAIClient
from aidaemon.llm.providers import PROVIDERS
from tests.fakes.model import KEY, Failure, Gate, Raw, Reply, call
from tests.llm.calling import AT_ONCE, HI, A, B, answered, asking, events_of


@pytest.fixture(params=PROVIDERS)
def api(request):
    return request.param


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Hello there, world", "Hello there, world"),
        ("Bad \ud83d by\0tes", "Bad \ufffd bytes"),
        ("Hi 👋 and 👋 again", "Hi 👋 and 👋 again"),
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
    call = (await models.complete(asking(**options))).call
    assert (call.model, call.prompt_tokens, call.completion_tokens) == (name, 100, 10)


async def test_missing_usage_is_estimated(models, model):
    model.will(Reply("x" * 40, usage=None))
    call = (await models.complete(asking())).call
    assert (call.estimated, call.completion_tokens) == (True, 10)


async def test_tool_calls_and_their_results_make_the_round_trip(models, model):
    model.will(Reply(calls=[A, B]))
    message = (await models.complete(asking())).message
    made = [(call.name, call.parsed_arguments()) for call in message.tool_calls]
    assert made == [("look", {"at": "a"}), ("look", {"at": "b"})]
    await models.complete(asking(*answered(message)))
    assert (model.requests[-1].tools, model.requests[-1].last) == (["look"], "result 1")


async def test_a_whole_turn_with_a_tool(site, model, api):
    def double(number: int) -> int:
        """Double a number."""
        return 2 * number

    site.add_tool(double)
    model.will(call("double", number=21), lambda seen: f"It is {seen.last}.")
    await site.start(provider=f'api = "{api}"')
    assert await site.reply("double 21") == "It is 42."
    assert "200 in" in await site.reply("/cost")


async def test_calls_that_another_provider_made_go_back_in_a_valid_form(models, model):
    calls = (ToolCall("functions.look:0", "a.b", "{oops"), ToolCall("x" * 90, "look", "[]"))
    theirs = Message("assistant", "", calls, provider="other", extra={"reasoning_content": "Hm"})
    await models.complete(asking(*answered(theirs), *answered(theirs)[1:]))
    assert model.requests[0].last == "result 1"


async def test_an_image_in_a_tools_result_is_sent(models, model):
    image = "data:image/png;base64,AAAA"
    asked = Message("assistant", "", (ToolCall("one", "look", "{}"),))
    await models.complete(
        asking(HI, asked, Message("tool", "A cat", tool_call_id="one", images=(image,)))
    )
    assert model.requests[0].images == [image]


@pytest.mark.parametrize("cut", [None, "length", "content_filter"])
async def test_an_answer_says_why_it_was_cut(models, model, cut):
    model.will(Reply("So far", finish=cut))
    reply = await models.complete(asking())
    assert (reply.message.content, reply.cut) == ("So far", cut)


async def test_extra_body_is_sent(connect, model):
    model.own_keys = {"metadata"}
    await (await connect(model.toml() + 'extra_body.metadata.user_id = "me"')).complete(asking())
    assert model.requests[0].body["metadata"] == {"user_id": "me"}


async def test_speech_and_embeddings_work_beside_it(connect, model):
    models = await connect(model.toml())
    assert await models.transcribe("note.ogg", b"hello") == "hello"
    client = OpenAIClient()
    vectors, _ = await client.embed(models.server, "near", ["one", "two"])
    await client.close()
    assert len(vectors) == 2


async def test_an_image_is_sent_and_left_out_if_it_is_refused(models, model):
    image = "data:image/png;base64,AAAA"
    model.will(Failure(400))
    reply = await models.complete(asking(Message("user", "look", images=(image,))))
    assert [seen.images for seen in model.requests] == [[image], []]
    assert reply.warning == "big could not take the images."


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
    said = (await models.complete(asking(Message("user", "word " * 4800)))).warning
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
    ],
)
async def test_only_what_may_pass_is_retried(connect, model, step, attempts, kind, fix):
    models = await connect(model.toml())
    model.default = step
    with pytest.raises(kind, match=fix):
        await models.complete(asking())
    assert len(model.requests) == attempts


NONSENSE = {
    "empty": Raw(b""),
    "a web page": Raw(b"<html>Sign in</html>", "text/html"),
    "not JSON": Raw(b"data: {oops\n\n"),
    "not UTF-8": Raw(b"data: \xff\xfe\n\n"),
    "too deep": Raw(b"data: " + b"[" * 50_000 + b"\n\n"),
}


@pytest.mark.parametrize("step", NONSENSE.values(), ids=NONSENSE)
async def test_nonsense_is_an_error_and_the_next_call_works(models, model, step):
    model.will(step)
    with pytest.raises(ModelError, match=r"127\.0\.0\.1"):
        await models.complete(asking())
    assert (await models.complete(asking())).message.content == "ok"


@pytest.mark.parametrize(("hangs_up", "fix"), [(True, "connection"), (False, "timeout_secs")])
@pytest.mark.parametrize("kind", ["text/event-stream", "application/json"])
async def test_a_server_that_stops_in_mid_answer(connect, model, hangs_up, fix, kind):
    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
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
            await (await connect(toml)).complete(asking())


async def test_a_server_that_is_down_is_not_called_slow(connect, model):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        with pytest.raises(ModelError, match="Check that it is up"):
            await (await connect(model.toml().replace(model.url, url) + "retries = 0")).complete(
                asking()
            )


@pytest.mark.parametrize("step", [Failure(504), Reply("Half an answer", broken=True), Gate])
async def test_calls_that_fail_or_are_given_up_count_towards_the_cap(connect, model, step):
    models = await connect(model.toml() + "daily_token_limit = 1\nretries = 0")
    model.will(Failure(429), step := step() if step is Gate else step)
    with pytest.raises(ModelError, match="429"):
        await models.complete(asking())
    attempt = asyncio.create_task(models.complete(asking()))
    if isinstance(step, Gate):
        await step.reached.wait()
        attempt.cancel()
    await asyncio.gather(attempt, return_exceptions=True)
    with pytest.raises(ModelError, match="daily limit"):
        await models.complete(asking())
    assert len(model.requests) == 2


async def test_openais_environment_never_reaches_another_server(connect, model, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Mine: private")
    await (await connect(model.toml())).complete(asking())
    assert "private" not in str(model.requests[0].headers)


async def test_headers_go_with_each_call(connect, model):
    models = await connect(model.toml() + 'headers = { X-Team = "kitchen" }')
    await models.complete(asking())
    assert {k.lower(): v for k, v in model.requests[0].headers.items()}["x-team"] == "kitchen"


async def test_a_header_can_stand_in_for_the_key(connect, model):
    toml = model.toml().replace(KEY, "unused") + f'headers.authorization = "Bearer {KEY}"'
    assert (await (await connect(toml)).complete(asking())).message.content == "ok"


async def test_a_redirect_is_followed_only_within_the_server(connect, model, api):
    models = await connect(model.toml() + 'retries = 0\nheaders.api-key = "private"')
    model.will(Raw(b"", status=307, headers={"Location": "?again"}))
    assert (await models.complete(asking())).message.content == "ok"
    reached = []
    async with await asyncio.start_server(
        lambda _, to: reached.append(to.close()), "127.0.0.1"
    ) as other:
        address = f"http://127.0.0.1:{other.sockets[0].getsockname()[1]}"
        model.will(Raw(b"", status=307, headers={"Location": f"{address}/in?ticket=1"}))
        with pytest.raises(ModelError, match=f"redirects to {address}, .*base_url"):
            await models.complete(asking())
    assert not reached


@pytest.mark.slow
async def test_a_call_after_a_pause_uses_the_same_connection(models, model):
    await models.complete(asking())
    first = model.connections
    # Longer than the SDKs would keep it.
    await asyncio.sleep(6)
    await models.complete(asking())
    assert first and model.connections == first


def test_no_sdk_is_imported_before_the_first_call():
    script = (
        "import sys; from aidaemon.llm.providers import PROVIDERS, new_provider\n"
        "[*map(new_provider, PROVIDERS.values())]; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"openai", "anthropic", "httpx2"}.isdisjoint(loaded)
