"""The time of day jumps. Schedules have their own tests of that."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from aidaemon.core.clock import DAY
from aidaemon.core.turns import Address
from aidaemon.store import outbox
from tests.fakes.model import call
from tests.fakes.slack import FakeSlack
from tests.fakes.slack_workspace import OWNER
from tests.harness import eventually

YEAR = 365 * DAY
both_ways = pytest.mark.parametrize("jump", [YEAR, -YEAR], ids=["forward", "back"])


@both_ways
async def test_a_reply_that_waits_is_tried_again_and_backs_off_anew(site, jump):
    async def tried(times):
        queued = await site.app.db.read(outbox.first, Address("slack", OWNER))
        return queued and queued.attempts == times and queued

    async with FakeSlack() as slack:
        await site.start(slack.toml())
        slack.rate_limit("chat.postMessage", 200, times=2)
        await eventually(lambda: slack.sockets)
        slack.say("hello")
        await eventually(lambda: tried(1))
        site.clock.ahead = jump
        queued = await eventually(lambda: tried(2))
        assert 100 < queued.wait_at(site.clock()) <= 200
        site.clock.ahead += 200
        assert await eventually(lambda: slack.texts) == ["ok"]


@both_ways
async def test_an_approval_of_unknown_age_expires(site, model, jump):
    def pay() -> str:
        return "paid"

    site.add_tool(pay, needs_approval=True)
    model.will(call("pay"))
    turn = await (await site.start()).say("pay")
    site.clock.ahead = jump
    path = f"/api/approvals/{turn['approval']['id']}"
    late = await site.request("POST", path, json={"approve": True})
    assert (late.status, "expired" in await late.text()) == (409, True)


@both_ways
async def test_the_daily_cap_counts_each_day_by_itself(site, jump):
    await site.start("[skills]\nconfirm = false", provider="daily_token_limit = 200")
    await site.say("one")
    site.clock.ahead = jump
    await site.say("on another day")
    site.clock.ahead = 0
    assert await site.reply("two") == "ok"
    assert "daily limit" in await site.reply("three")
    await site.restart()
    assert site.app.spending.spent_today(None) == 220


async def test_a_jump_forward_drops_nothing_until_it_has_stood_for_long(site, model):
    async def left():
        await site.app.jobs.by_name["pruning"]()
        return [bool((await site.turn(turn))["trace"]["model_calls"]), kept.exists()]

    turn = await (await site.start()).say("hello")
    kept = site.app.artifacts.set_aside("tool", b"chart")
    await site.stop()
    site.clock.ahead = YEAR
    await site.start()
    assert await left() == [True, True]
    await site.stop()
    site.clock.ahead = 0
    await site.start()
    # While it runs, the tests' steady clock moves with the other, so this is time that passes.
    site.clock.ahead = 8 * DAY
    assert await left() == [True, False]
    await site.stop()
    site.clock.ahead = YEAR
    await site.start()
    for traced in (True, False):
        site.clock.ahead += 8 * DAY
        assert await left() == [traced, False]


TIMERS = """
import asyncio, os, time
from aidaemon.engine.jobs import Jobs
from aidaemon.engine.timers import ticking

async def main():
    jobs, ticks = Jobs(active=True), asyncio.Queue()
    jobs.every(0.05, "tick", lambda: ticks.put(None))
    with ticking(jobs, jobs.intervals):
        for jump in ("+0", "+365d", "-365d"):
            os.environ["FAKETIME"] = jump
            for _ in range(3):
                await ticks.get()
            print(ticks.qsize(), time.gmtime().tm_year)

asyncio.run(main())
"""


async def test_timers_neither_halt_nor_make_up_for_a_year():
    """They go by the system's own clock, which only a preloaded library can move."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("needs libfaketime")
    faked = {"LD_PRELOAD": str(library), "FAKETIME_NO_CACHE": "1", "DONT_FAKE_MONOTONIC": "1"}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", TIMERS, env=os.environ | faked, stdout=asyncio.subprocess.PIPE
    )
    try:
        out = await asyncio.wait_for(process.stdout.read(), 60)
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
    extra, years = zip(*(map(int, line.split()) for line in out.splitlines()), strict=True)
    assert years[2] < years[1]
    assert max(extra) < 10
