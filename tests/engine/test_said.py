"""All that the model says reaches the user once, and stays in its history once."""

import asyncio
import json

import pytest

from aidaemon.core.events import TextDelta
from aidaemon.core.turns import SILENT
from tests.fakes.model import Failure, Gate, Reply, call
from tests.fakes.telegram import FakeTelegram
from tests.harness import eventually

WHISK = "Whisk two eggs into the flour."


def saying(text, tool="remember_fact"):
    made = call(tool, category="user", key="dish", value="pancakes")
    return Reply(text, made.calls)


def pay(category: str, key: str, value: str) -> str:
    return "paid"


async def times_in_history(site, text):
    await site.say("and then?")
    return site.model.requests[-1].text.count(text)


async def completion(site, stream):
    body = {"messages": [{"role": "user", "content": "how?"}], "stream": stream}
    response = await site.request("POST", "/v1/chat/completions", json=body)
    if not stream:
        whole = await response.json()
        return (whole.get("error") or {}).get("message") or whole["choices"][0]["message"][
            "content"
        ]
    lines = [line[6:] for line in (await response.text()).splitlines() if line[6:7] == "{"]
    *chunks, last = map(json.loads, lines)
    text = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    return f"{text}\n\n{last['error']['message']}" if "error" in last else text


@pytest.mark.parametrize(
    ("rest", "ending"),
    [
        (["Noted."], "Noted."),
        ([saying("Fry.\n", "no_such_tool"), "Noted."], "Fry.\n\nNoted."),
        ([Failure(401)], "I couldn't answer."),
        ([saying(""), saying("")], "I stopped at the limit of 3 steps"),
        ([Reply("Then fry th", broken=True)], "Then fry th\n\nI couldn't answer."),
        ([Reply("```\nfry(", broken=True)], "```\nfry(\n```\n\nI couldn't answer."),
    ],
)
async def test_text_beside_a_tool_call_arrives_however_the_turn_ends(site, model, rest, ending):
    await site.start("[turns]\nmax_steps = 3")
    model.will(*[saying(WHISK), *rest] * 3)
    replies = [
        await completion(site, True),
        await completion(site, False),
        await site.reply("how?"),
    ]
    assert replies[2].startswith(f"{WHISK}\n\n{ending}")
    assert [reply.split() for reply in replies] == [replies[2].split()] * 3
    assert await times_in_history(site, WHISK) == 1
    assert model.requests[-1].text.count(ending.split("\n")[-1]) == 1


async def test_what_the_model_says_again_word_for_word_is_sent_once(daemon, model):
    model.will(saying(WHISK), WHISK)
    assert await daemon.reply("how?") == WHISK


async def test_a_retry_takes_back_only_its_own_text_and_only_for_a_better_one(site, model):
    await site.start(provider="retries = 1")
    model.will(saying(WHISK), Reply("Then fr", broken=True), "Then bake.")
    assert await site.reply("how?") == f"{WHISK}\n\nThen bake."
    model.will(Reply("Then fr", broken=True), Failure(401))
    streamed = await completion(site, True)
    assert (streamed.startswith("Then fr\n\nI couldn't"), streamed.count("Then fr")) == (True, 1)


async def test_it_comes_before_an_approval_and_not_again_after(site, model):
    site.add_tool(pay, needs_approval=True)
    await site.start()
    model.will(saying(WHISK, "pay"), saying("Fry.", "pay"), "Paid.")
    first = await site.say("how?")
    assert first["reply"] == f"{WHISK}\n\n{first['approval']['summary']}"
    await site.restart()
    second = await site.approve(first)
    assert second["reply"] == f"Fry.\n\n{second['approval']['summary']}"
    assert (await site.approve(second))["reply"] == "Paid."
    assert (await site.turn(first))["reply"] == f"{WHISK}\n\nFry.\n\nPaid."
    assert await times_in_history(site, WHISK) == 1


async def test_a_members_text_goes_to_them_and_only_the_question_to_the_owner(site, model):
    site.add_tool(pay, needs_approval=True)
    async with FakeTelegram() as telegram:
        await site.start(telegram.toml((1,), (2,)) + '[access]\nmember_tools = ["pay"]')
        model.will(saying(WHISK, "pay"), "Paid.")
        await telegram.ask("how?", sender=2)
        (question,) = [one for one in await telegram.replies(3) if one["chat_id"] == 1]
        telegram.press(question, "Approve", sender=1)
        await eventually(lambda: any(one["text"] == "Paid." for one in telegram.sent))
        assert [one["chat_id"] for one in telegram.sent if WHISK in one["text"]] == [2]


@pytest.mark.parametrize(
    "command", [("chat",), ("ask", "-", "--yes"), ("ask", "-", "--yes", "--json")]
)
async def test_the_command_line_shows_it_once(site, model, command):
    site.add_tool(pay, needs_approval=True)
    await site.start()
    model.will(saying(WHISK, "pay"), saying("Fry."), "Paid.")
    out = (await site.cli(*command, stdin="how?\n/approve\n")).out
    assert [out.count(text) for text in (WHISK, "Fry.", "Paid.")] == [1, 1, 1]


async def test_ask_shows_it_even_when_nobody_can_approve(site, model):
    site.add_tool(pay, needs_approval=True)
    model.will(saying(WHISK, "pay"))
    assert WHISK in (await (await site.start()).cli("ask", "how?")).err


async def test_it_survives_a_restart_in_mid_turn(daemon, model):
    model.will(saying(WHISK), gate := Gate(), "Noted.")
    asking = asyncio.create_task(daemon.say("how?", id="1"))
    await gate.reached.wait()
    await daemon.restart()
    await asyncio.gather(asking, return_exceptions=True)
    assert await daemon.reply("how?", id="1") == f"{WHISK}\n\nNoted."


@pytest.mark.parametrize(
    ("script", "reply"),
    [([saying("Looking."), SILENT], SILENT), ([saying(SILENT), "It is down."], "It is down.")],
)
async def test_a_schedule_is_silent_by_its_last_word(daemon, model, script, reply):
    await daemon.operation("schedules.create", name="check", when="1h", prompt="Check")
    model.will(*script)
    daemon.clock.ahead += 3601
    settled = []
    with daemon.app.feed.listen("schedule", lambda turn, _: settled.append(turn.reply)):
        await daemon.app.jobs.by_name["schedules"]()
        assert await eventually(lambda: settled) == [reply]


@pytest.mark.parametrize("ending", ["Stopped.", "I stopped at the limit"])
async def test_what_was_shown_stays_when_the_answer_is_cut_off(site, model, ending):
    await site.start("" if ending == "Stopped." else "[turns]\ntimeout_secs = 2")
    await site.serving.warm_up
    model.will(Reply(WHISK, stalls=True))
    shown = []

    def watch(turn, event):
        shown.append(event.text if isinstance(event, TextDelta) else "")

    with site.app.feed.listen("http", watch):
        asking = asyncio.create_task(site.reply("how?"))
        await eventually(lambda: "".join(shown) == WHISK)
    if ending == "Stopped.":
        await site.say("/stop")
    assert (await asking).startswith(f"{WHISK}\n\n{ending}")
    assert await times_in_history(site, WHISK) == 1
