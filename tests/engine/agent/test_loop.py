import asyncio
import itertools

import pytest

from tests.fakes.model import KEY, Failure, FakeModel, Gate, Raw, Reply, call, tool_call
from tests.harness import eventually


@pytest.fixture
def sent(site):
    """What the tool `send` was given."""
    notes = []

    def send(note: str) -> str:
        notes.append(note)
        return f"sent {note}"

    site.add_tool(send)
    return notes


@pytest.mark.parametrize(
    ("made", "told"),
    [
        (tool_call("", {}), "no tool"),
        (tool_call("remember fact!", {}), "Did you mean remember_fact"),
        (tool_call("remember_fact", "{not json"), "not a JSON object"),
        (tool_call("remember_fact", "[1]"), "not a JSON object"),
        (tool_call("remember_fact", {"key": "k"}), "category: Field required"),
        (tool_call("activate_skill", {"skill_id": "../../dummy"}, call_id=""), "no skill"),
    ],
)
async def test_a_bad_call_is_explained_to_the_model_and_spoils_nothing(daemon, model, made, told):
    model.will(Reply(calls=[made]))
    assert await daemon.reply("go") == "ok"
    assert told in model.requests[1].last
    assert await daemon.reply("again") == "ok"


async def test_calls_that_share_an_id_each_run(site, model, sent):
    same = [tool_call("send", {"note": note}, call_id="0") for note in "abc"]
    model.will(Reply(calls=same[:2]), Reply(calls=same[2:]))
    await site.start()
    assert await site.reply("go") == "ok"
    assert sent == ["a", "b", "c"]


async def test_a_crashing_tool_gives_an_error_without_its_secret(site, model):
    def crash() -> str:
        raise OSError(f"https://example.test/?key={KEY}")

    site.add_tool(crash)
    model.will(call("crash"))
    await site.start()
    await site.say("go")
    assert model.requests[1].last == "Error: OSError: https://example.test/?key=[redacted]"


async def test_one_empty_answer_is_retried_and_two_say_what_was_done(site, model, sent):
    await site.start()
    model.will("", "there")
    assert await site.reply("go") == "there"
    model.will(call("send", note="a"), "", "")
    turn = await site.say("go")
    assert turn["status"] == "failed"
    assert "I ran send" in turn["reply"]
    assert await site.reply("again") == "ok"


async def test_a_repeated_call_is_broken_off(site, model, sent):
    model.default = lambda seen: call("send", note="same")
    await site.start()
    assert "same tool call" in await site.reply("go")
    assert len(sent) == 4


async def test_the_step_limit(site, model, sent):
    numbers = itertools.count()
    model.default = lambda seen: call("send", note=str(next(numbers)))
    await site.start("[turns]\nmax_steps = 3")
    assert "limit of 3 steps" in await site.reply("go")
    assert sent == ["0", "1", "2"]


async def test_a_hung_chat_holds_up_no_other_and_ends_at_the_deadline(site, model):
    gate = Gate()
    model.will(gate)
    await site.start("[turns]\ntimeout_secs = 3")
    hung = asyncio.create_task(site.say("hang", "one"))
    await gate.reached.wait()
    assert await site.reply("hello", "two") == "ok"
    assert "turns.timeout_secs" in (await hung)["reply"]


async def test_failing_over_mid_turn_runs_no_tool_twice(site, model, sent):
    async with FakeModel() as backup:
        model.will(call("send", note="a"), Failure(429))
        backup.will("from the backup")
        await site.start(backup.toml("provider.fallbacks"))
        assert await site.reply("go") == "from the backup"
        assert (sent, backup.requests[0].last, backup.violations) == (["a"], "sent a", [])
        assert "Fell back" in await site.reply("/why")


@pytest.mark.parametrize(
    "nonsense",
    [Failure(500), Failure(401), Raw(b"<html>hi</html>", "text/html"), Reply("Hal", broken=True)],
)
async def test_a_provider_in_trouble_fails_one_turn_and_loses_nothing(daemon, model, nonsense):
    model.will(nonsense)
    turn = await daemon.say("my first question")
    assert turn["status"] == "failed"
    assert turn["reply"].removeprefix("Hal\n\n").startswith("I couldn't answer. 127.0.0.1")
    assert await daemon.reply("try again") == "ok"
    assert "my first question" in model.requests[-1].text


async def test_a_history_that_the_provider_refuses_is_sent_as_text(site, model, sent):
    model.will(call("send", note="a"), "sent")
    await site.start()
    await site.say("go")
    model.default = lambda seen: Failure(400, "bad turn") if "tool_calls" in seen.text else "fine"
    assert await site.reply("again") == "fine"
    assert "sent a" in model.requests[-1].text


async def test_a_providers_own_fields_are_stored_and_replayed(site, model, sent):
    model.own_fields = {"reasoning_content", "extra_content"}
    made = tool_call("send", {"note": "a"}, extra_content={"signature": "s"})
    model.will(Reply(calls=[made], extra={"reasoning_content": "hm"}))
    await site.start()
    await site.say("go")
    await site.restart()
    await site.say("again")
    replayed = model.requests[-1].messages[2]
    assert replayed["reasoning_content"] == "hm"
    assert replayed["tool_calls"][0]["extra_content"] == {"signature": "s"}


async def test_a_flood_from_a_tool_is_capped_and_an_overflow_is_sent_again_smaller(site, model):
    def flood() -> str:
        return "x" * 2_000_000

    site.add_tool(flood)
    model.will(call("flood"))
    model.max_chars = 20_000
    await site.start()
    assert await site.reply("go") == "ok"
    assert 32_000 < model.requests[1].size < 45_000
    assert "characters cut" in model.requests[-1].last


async def test_a_long_history_is_summarised(daemon, model):
    model.fast_will("They like long talks.")
    for number in range(7):
        await daemon.say(f"part{number} " + "talk " * 2000)

    async def summarised():
        await daemon.say("and?")
        return "They like long talks." in model.requests[-1].text

    await eventually(summarised)
    assert "part0" in model.fast_requests[0].last
    assert "part0" not in model.requests[-1].text
    assert "part6" in model.requests[-1].text


@pytest.mark.parametrize("hangs", [True, False])
async def test_a_long_history_works_without_its_summary(daemon, model, hangs):
    model.fast_will(*[Gate() if hangs else Failure(500)] * 20)
    for number in range(12):
        assert await daemon.reply(f"part{number} " + "talk " * 2000) == "ok"
    assert model.fast_requests
    assert model.requests[-1].size < 85_000
    assert "part10" in model.requests[-1].text


async def test_words_that_a_provider_refuses_block_no_later_message(daemon, model):
    model.default = lambda seen: Failure(400, "content_filter") if "taboo" in seen.text else "ok"
    await daemon.say("my name is David")
    assert (await daemon.say("taboo"))["status"] == "failed"
    model.will("I say taboo")
    await daemon.say("hello")
    assert "David" in model.requests[-1].text
    assert "starts afresh" in await daemon.reply("hello")
    assert await daemon.reply("hello") == "ok"


@pytest.mark.parametrize(
    "arguments", ['{"path": "b", "content": "Dear', '{"path": "b", "content": ""}']
)
async def test_a_call_that_was_cut_off_is_not_run_and_both_sides_are_told_why(
    daemon, model, arguments
):
    whole = tool_call("write_file", {"path": "a", "content": "whole"})
    model.will(Reply(calls=[whole, tool_call("write_file", arguments)], finish="length"))
    model.default = lambda _: Reply(calls=[tool_call("write_file", arguments)], finish="length")
    turn = await daemon.say("write a long letter")
    assert turn["status"] == "failed" and "raise provider.max_output_tokens" in turn["reply"]
    assert len(model.requests) == 2 and "smaller calls" in model.requests[1].last
    assert [file.name for file in daemon.state.glob("workspaces/**/[ab]")] == ["a"]
