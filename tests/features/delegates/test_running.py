"""Starting delegates, their limits, and what is shown and kept of them."""

import asyncio

import pytest

from aidaemon.core.people import OWNER, Actor
from aidaemon.core.turns import Address, Incoming
from aidaemon.llm.embedded.checks import Said
from aidaemon.llm.embedded.simple_tools import Menu
from aidaemon.store import turns
from tests.console.client import Client
from tests.fakes.model import Failure, Gate, Reply, call, tool_call
from tests.features.delegates.plays import delegate
from tests.features.history.test_forgetting import files_with, rows
from tests.harness import CHAT_TOKEN, eventually
from tests.store.test_retention import prune_after

LOOK = call("read_file", path=".")
CHILDREN = "SELECT json_extract(trace, '$.ending') FROM turns WHERE parent IS NOT NULL ORDER BY seq"


async def test_it_gets_the_task_and_its_skills_alone_and_gives_its_last_words(site, model, play):
    site.write_skill("tea", "Steep $ARGUMENTS briefly.")
    site.write_skill("coffee", header="triggers: brew")
    await site.start()
    play["My cat is Quillon"] = ["Noted."]
    play["go"] = [delegate("brew for Quillon's owner", skills=["tea"]), "Done."]
    play["brew for Quillon's owner"] = [Reply("Let me look.", LOOK.calls), "Brewed."]
    await site.say("My cat is Quillon")
    assert (await site.say("/pin coffee"))["status"] == "done"
    assert await site.reply("go") == "Done."
    first = play.seen["brew for Quillon's owner"][0]
    assert (first.active, len(first.messages)) == (["tea"], 2)
    assert "My cat" not in first.text and "Quillon" not in first.system
    assert play.seen["go"][1].last == "Brewed."
    play["thanks"] = ["ok"]
    await site.say("thanks")
    assert "Let me look" not in model.requests[-1].text


async def test_several_run_side_by_side_and_answer_in_order(daemon, play):
    gates = {name: Gate(name.upper()) for name in "abc"}
    play["go"] = [Reply(calls=[*delegate(*gates).calls, tool_call("delegate", {"task": " "})])]
    for name, gate in gates.items():
        play[name] = [gate]
    answer = asyncio.create_task(daemon.reply("go"))
    for gate in gates.values():
        await gate.reached.wait()
    for gate in reversed(gates.values()):
        gate.open()
    assert (await answer).startswith("A | B | C | Error: The task is empty")


@pytest.mark.parametrize("actor", [OWNER, Actor("chat:ann", "member")])
async def test_those_that_wait_take_no_place_from_those_they_wait_for(site, play, actor):
    await site.start("[turns]\nmax_running = 1\n[delegates]\nmax_running = 1")
    play["go"], play["a"], play["b"] = [delegate("a", "a")], [delegate("b", "b")], ["B"]
    asking = (site.app.inbox.ask(Incoming(Address("http", name), actor, "go")) for name in "xy")
    assert [turn.reply for turn in await asyncio.gather(*asking)] == ["B | B | B | B"] * 2


async def test_a_members_delegates_leave_places_for_others(daemon, play):
    play["flood"], play["slow"] = [delegate(*["slow"] * 12)], [gate := Gate()]
    play["go"], play["a"] = [delegate("a")], ["A"]
    flood = Incoming(Address("http", "ann"), Actor("ann", "member"), "flood")
    flooding = asyncio.create_task(daemon.app.inbox.ask(flood))
    await eventually(lambda: len(play.seen["slow"]) == 3)
    assert await daemon.reply("go") == "A"
    assert len(play.seen["slow"]) == 3
    gate.open()
    assert (await flooding).reply.count("ok") == 12


async def test_each_has_its_own_time_and_the_parent_does_not_pay_for_it(site, play):
    await site.start("[turns]\ntimeout_secs = 2")
    play["go"], play["stuck"] = [delegate("stuck")], [Gate()]
    turn = await site.say("go")
    assert turn["status"] == "done"
    assert "did not finish" in turn["reply"] and "turns.timeout_secs" in turn["reply"]


async def test_one_that_fails_does_not_fail_the_others(daemon, play):
    play["go"], play["a"], play["b"] = [delegate("a", "b")], [Failure(401)], ["B"]
    reply = await daemon.reply("go")
    assert reply.startswith("Error: the delegate did not finish") and reply.endswith("| B")


async def test_its_files_are_in_the_workspace_and_reach_the_user(daemon, play):
    play["go"] = [delegate("a"), call("read_file", path="out.txt")]
    play["a"] = [
        call("write_file", path="out.txt", content="figures"),
        call("send_file", path="out.txt"),
        "Sent.",
    ]
    turn = await daemon.say("go")
    assert "figures" in turn["reply"]
    assert [file["filename"] for file in turn["artifacts"]] == ["out.txt"]


async def test_a_client_is_streamed_only_the_parents_words(daemon, play):
    play["go"], play["a"] = [delegate("a"), "Outer."], ["Inner."]
    body = {"messages": [{"role": "user", "content": "go"}], "stream": True}
    response = await daemon.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
    assert "Oute" in await response.text() and "Inne" not in await response.text()


async def test_at_the_depth_limit_it_is_neither_offered_nor_run(daemon, play):
    play["go"], play["a"], play["b"] = [delegate("a")], [delegate("b")], [delegate("c")]
    assert "delegates.max_depth" in await daemon.reply("go")
    assert ["delegate" in play.seen[line][0].tools for line in ("go", "a", "b")] == [1, 1, 0]


async def test_a_depth_of_zero_turns_it_off(site, model):
    await site.start("[delegates]\nmax_depth = 0")
    await site.say("hello")
    assert "delegate" not in model.requests[0].tools


async def test_the_number_is_for_the_whole_tree_of_one_message(site, play):
    await site.start("[delegates]\nmax_per_message = 3")
    play["go"], play["a"], play["b"] = [delegate("a")], [delegate("b", "b", "b")], ["B"]
    for conversation in "xy":
        reply = await site.reply("go", conversation)
        assert (reply.count("B"), reply.count("delegates.max_per_message")) == (2, 1)


async def test_so_are_the_tokens(site, play):
    await site.start("[delegates]\nmax_tokens = 300")
    play["go"] = [delegate("a"), delegate("a")]
    play["a"], play["b"] = [delegate("b")], [LOOK, call("read_file", path="x"), LOOK]
    first, second = (await site.reply("go")).split(" | ")
    assert "used up their 300 tokens" in first and "Do the task yourself" in second
    # Each call takes 110.
    assert (len(play.seen["a"]), len(play.seen["b"])) == (1, 2)


@pytest.mark.parametrize(
    ("given", "hint"), [({"skills": ["nope"]}, "nope"), ({"agent": "general"}, "Choose one of")]
)
async def test_a_wrong_name_starts_nothing(daemon, play, given, hint):
    play["go"] = [delegate("a", **given)]
    assert hint in await daemon.reply("go")
    assert rows(daemon, CHILDREN) == []


@pytest.mark.parametrize("by", ["command", "console"])
async def test_stop_ends_them_all(site, play, by):
    await site.start("[delegates]\nmax_running = 1")
    play["go"], play["a"], play["b"] = [delegate("a", "a")], [delegate("b")], [gate := Gate()]
    answer = asyncio.create_task(site.say("go"))
    await gate.reached.wait()
    if by == "command":
        await site.say("/stop")
    else:
        await site.app.inbox.stop_turn(site.app.runner.turn_in(1))
    assert (await answer)["reply"].startswith("Stopped.")
    assert rows(site, CHILDREN) == ["stopped"] * 3
    play["b"] = ["B"]
    assert await site.reply("go", "other") == "B | B"


@pytest.mark.parametrize("repeats", [1, 7])
async def test_after_a_restart_the_same_ones_go_on_and_nothing_is_done_twice(site, play, repeats):
    runs, begun = [], asyncio.Queue()

    async def launch(name: str) -> str:
        runs.append(name)
        if name != "quick":
            begun.put_nowait(name)
            await asyncio.Event().wait()
        return "launched"

    site.add_tool(launch)
    await site.start()
    slow = [f"slow {number}" for number in range(repeats)]
    play["go"], play["a"] = [delegate("a", "b")], [call("launch", name="quick"), "A"]
    play["b"], play["c"] = [delegate("c"), "B"], [*(call("launch", name=n) for n in slow), "C"]
    turn = await site.app.inbox.accept(Incoming(Address("http", "main"), OWNER, "go", "once"))
    await eventually(lambda: "answered" in rows(site, CHILDREN))
    for _ in slow:
        await begun.get()
        await site.restart()
    reply = await site.reply("go", id="once")
    assert reply.startswith("A | B") and "its outcome is unknown" in reply
    assert sorted(runs) == ["quick", *slow]
    assert rows(site, CHILDREN) == ["answered"] * 3
    assert (len(play.seen["go"]), len(play.seen["a"])) == (2, 2)
    assert (await site.app.db.read(turns.get, turn.id)).status == "done"


@pytest.fixture
async def tree(site, play):
    site.write_skill("tea")
    await site.start("[memory]\nquiet_minutes = 600")
    play["go"], play["outer"] = [delegate("outer"), "Done."], [delegate("inner", skills=["tea"])]
    play["inner"] = [Reply("Quillon?", LOOK.calls), "Quillon is <b>here</b>."]
    return await site.say("go")


async def test_the_tree_is_shown_with_its_message_and_in_no_list(site, tree):
    why = await site.reply("/why")
    assert '- "outer": answered, 1 tool call, 220 tokens' in why
    assert '\n  - "inner": answered, 1 tool call, 220 tokens' in why and "with tea" in why
    (outer,) = (await site.turn(tree))["delegates"]
    (inner,) = outer["delegates"]
    assert (inner["task"], inner["status"], inner["tokens"]) == ("inner", "done", 220)
    assert inner["skills"][0]["reason"] == "its parent chose it"
    assert (await site.turn(inner))["parent"] == outer["turn_id"]
    (thread,) = await site.app.transcripts.threads(OWNER, 10)
    entries = (await site.app.transcripts.read(OWNER, thread.address, 10)).entries
    assert [entry.message.text for entry in entries] == ["go", "/why"]
    assert rows(site, "SELECT turn_seq FROM unread") == [1]
    assert "inner" not in (await site.cli("history", "recall", "inner Quillon")).out


async def test_forgetting_reaches_them(site, tree):
    assert files_with(site, "Quillon")
    await site.say("/forget everywhere quillon")
    assert files_with(site, "Quillon") == []


async def test_a_fact_that_it_saved_is_forgotten_with_the_users_own_wording(daemon, play):
    said = "My dog goes by Sir Quillon of Kent"
    play[said] = [delegate("save"), "Done."]
    play["save"] = [call("remember_fact", category="user", key="dog", value="a knighted terrier")]
    await daemon.say(said)
    await daemon.say("/forget dog")
    assert files_with(daemon, "Quillon") == files_with(daemon, "terrier") == []


async def test_they_go_with_the_trace(site, tree):
    await prune_after(site, site.app.config.settings.retention.trace_days + 1)
    assert rows(site, "SELECT text FROM turns") == ["go"]
    assert (await site.turn(tree))["delegates"] == []


async def test_the_small_model_is_not_shown_it(daemon):
    said = Said("Start a subagent to list my files")
    shown = Menu(await daemon.app.tools.schemas(OWNER), said).schemas
    assert shown and "delegate" not in [tool["name"] for tool in shown]


async def test_the_console_links_up_and_down_the_tree(site, tree):
    await (console := Client(site)).sign_in()
    (outer,) = (await site.turn(tree))["delegates"]
    await console.request("GET", f"turn?id={tree['turn_id']}")
    assert outer["turn_id"] in console.text and outer["delegates"][0]["turn_id"] in console.text
    await console.request("GET", f"turn?id={outer['turn_id']}")
    assert tree["turn_id"] in console.text and "<b>here" not in console.text
