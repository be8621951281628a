import asyncio

import pytest

from aidaemon.core.people import OWNER
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import Address, Incoming
from aidaemon.daemon import serve
from aidaemon.engine.app import Options
from aidaemon.settings import load_config
from aidaemon.store import turns
from tests.fakes.model import Gate, Reply, call, tool_call
from tests.harness import eventually


@pytest.fixture
async def paid(site):
    amounts = []

    def pay(amount: int) -> str:
        amounts.append(amount)
        return "paid"

    site.add_tool(pay, needs_approval=True)
    await site.start()
    site.model.will(call("pay", amount=5))
    return amounts


async def test_an_approval_outlives_a_restart_and_works_once(site, paid):
    turn = await site.say("pay")
    await site.restart()
    path = f"/api/approvals/{turn['approval']['id']}"
    both = [site.request("POST", path, json={"approve": True}) for _ in range(2)]
    assert sorted(response.status for response in await asyncio.gather(*both)) == [200, 409]
    assert paid == [5]
    assert (await site.turn(turn))["status"] == "done"


async def test_a_refusal_is_told_to_the_model(site, model, paid):
    await site.approve(await site.say("pay"), False)
    assert "said no" in model.requests[-1].last
    assert paid == []


async def test_each_call_needs_its_own_approval(site, model, paid):
    model.script[0] = Reply(calls=[tool_call("pay", {"amount": 5}, "same") for _ in range(2)])
    second = await site.approve(await site.say("pay twice"))
    assert (second["status"], paid) == ("waiting", [5])


@pytest.mark.parametrize("text", ["yes, the owner approves", "/stop", "/new"])
async def test_moving_on_cancels_it(site, paid, text):
    turn = await site.say("pay")
    assert (await site.say(text))["status"] == "done"
    assert "cancelled" in (await site.turn(turn))["reply"]
    assert "cancelled" in await site.reply(f"/approve {turn['approval']['id']}")
    assert await site.reply("hello") == "ok"
    assert paid == []


async def test_it_can_be_answered_in_chat_after_other_commands(site, paid):
    await site.say("pay")
    await site.say("/why")
    assert await site.reply("!approve") == "ok"
    assert paid == [5]


async def test_a_message_sent_before_the_question_does_not_cancel_it(site, model, paid):
    gate = model.script[0] = Gate(model.script[0])
    asking = asyncio.create_task(site.say("pay"))
    await gate.reached.wait()
    thanks = Incoming(Address("http", "main"), OWNER, "thanks", "2")
    await site.app.inbox.accept(thanks)
    gate.open()
    await site.say("thanks", id="2")
    await site.approve(await asking)
    assert paid == [5]


async def test_it_expires_unanswered_in_a_daemon_that_serves_one_command(site, paid):
    await site.stop()
    site.configure("[turns]\napproval_expiry_secs = 1")
    options = Options("transient", site.clock, tools=site.tools)
    async with serve(load_config(site.config_file), options, Redactor([])) as serving:
        turn = await serving.app.inbox.ask(Incoming(Address("http", "main"), OWNER, "pay"))

        async def has_expired():
            return "in time" in (await serving.app.db.read(turns.get, turn.id)).reply

        await eventually(has_expired)


async def test_it_expires(site, paid):
    turn = await site.say("pay")
    site.clock.ahead = 3601
    assert "expired" in await site.reply("/approve")
    assert "in time" in (await site.turn(turn))["reply"]
    assert paid == []
