import asyncio
import signal

import aiohttp
import pytest

from aidaemon.core.errors import Busy
from aidaemon.core.people import OWNER
from aidaemon.core.turns import Address, Incoming
from tests.fakes.model import KEY, Failure, Gate, call
from tests.harness import eventually


def accept(site, text, event_id=None):
    return site.app.inbox.accept(Incoming(Address("http", "main"), OWNER, text, event_id))


async def test_a_conversation_is_answered_in_order(daemon, model):
    model.default = lambda seen: seen.last.split()[0]
    for number in range(10):
        await accept(daemon, f"n{number}")
    await daemon.say("last")
    said = [message["content"].split()[0] for message in model.requests[-1].messages[1:-1]]
    assert said == [f"n{number}" for number in range(10) for _ in range(2)]


async def test_a_repeated_id_is_the_same_turn(daemon, model):
    turns = await asyncio.gather(*(daemon.say("hello", id="1") for _ in range(3)))
    assert turns == [await daemon.say("hello", id="1")] * 3
    assert len(model.requests) == 1


async def test_a_full_queue_refuses_but_stop_still_gets_through(site, model):
    gate = Gate()
    model.will(gate)
    await site.start("[turns]\nmax_queued = 2")
    await accept(site, "one", "1")
    await accept(site, "two", "2")
    await gate.reached.wait()
    with pytest.raises(Busy, match="max_queued"):
        await accept(site, "three")
    assert await site.reply("/stop") == "OK. I dropped 1 waiting message."
    assert await site.reply("one", id="1") == "Stopped."
    assert await site.reply("two", id="2") == "Stopped."


@pytest.mark.parametrize(("read_only", "runs"), [(False, 1), (True, 2)])
async def test_an_interrupted_tool_runs_again_only_if_read_only(site, model, read_only, runs):
    started = []

    async def work() -> str:
        started.append(True)
        if len(started) == 1:
            await asyncio.Event().wait()
        return "worked"

    site.add_tool(work, read_only=read_only)
    model.will(call("work"))
    await site.start()
    await accept(site, "go", "1")
    await eventually(lambda: started)
    await site.restart()
    reply = await site.reply("go", id="1")
    assert len(started) == runs
    assert ("outcome is unknown" in reply) is not read_only
    assert ("may or may not" in model.requests[-1].last) is not read_only


async def test_a_message_that_is_interrupted_again_and_again_is_given_up(daemon, model):
    model.default = Gate()
    await accept(daemon, "poison", "1")
    for _ in range(6):
        await daemon.restart()
    assert "gave up" in await daemon.reply("poison", id="1")


@pytest.mark.slow
async def test_a_process_killed_mid_turn_answers_after_the_restart(site, model):
    gate = Gate()
    model.will(call("remember_fact", category="user", key="name", value="David"), gate, "Noted.")
    await site.spawn()
    asking = asyncio.create_task(site.say("I am David; review this PR", id="1"))
    await gate.reached.wait()
    await site.kill()
    with pytest.raises(aiohttp.ClientError):
        await asking
    await site.spawn()
    await eventually(lambda: len(model.requests) == 3)
    turn = await site.turn(await site.say("the same id", id="1"))
    assert (turn["reply"], turn["skills"][0]["name"]) == ("Noted.", "Code Review")
    assert [use["name"] for use in turn["trace"]["tool_calls"]] == ["remember_fact"]
    assert len(model.fast_requests) == 1


async def test_one_instance_a_clean_stop_and_a_log_without_secrets(site, model):
    gate = Gate("Done before leaving.")
    model.will(Failure(500, f"no such key as {KEY}"), gate)
    await site.spawn()
    second = await site.cli("run")
    assert second.code == 1
    assert f"process {site.process.pid}" in second.err
    assert KEY not in await site.reply("hello")

    asking = asyncio.create_task(site.reply("hello"))
    await gate.reached.wait()
    site.process.send_signal(signal.SIGTERM)
    await eventually(lambda: "Stopping" in site.log.read_text())
    gate.open()
    assert await asking == "Done before leaving."
    assert await site.process.wait() == 0
    log = site.log.read_text()
    assert "Model: big" in log
    assert "no such key as [redacted]" in log
    assert "Traceback" not in log
