"""The real daemon and the real client library, writing to the fake Slack."""

import json
import sqlite3
from contextlib import closing

import pytest

from aidaemon.core.channels import Button, Outgoing
from aidaemon.core.trace import Artifact
from aidaemon.core.turns import Address
from aidaemon.store import notes, outbox
from tests.channels.slack_steps import AT, HERE, sent, settled, start
from tests.fakes.model import Failure, Gate, Reply, call, tool_call
from tests.fakes.slack_workspace import MEMBER, OWNER
from tests.harness import eventually


def look() -> str:
    return "nothing"


async def postponed(site, address):
    async def check():
        queued = await site.app.db.read(outbox.first, address)
        return queued if queued and queued.attempts else None

    return await eventually(check)


async def test_a_status_shows_until_stop_is_typed_in_the_thread(up, slack, model):
    model.will(gate := Gate())
    first = slack.say(f"{AT} think", channel="C1")
    await gate.reached.wait()
    await eventually(lambda: slack.reactions == {(first.ts, "eyes")})
    await eventually(lambda: not slack.unacknowledged)
    slack.say("!stop", channel="C1", thread=first.ts)
    await sent(slack, 2)
    await eventually(lambda: not slack.reactions)
    assert sorted(slack.texts) == ["OK.", "Stopped."]


@pytest.mark.parametrize("ending", ["Done.", Failure(500)], ids=["answer", "failure"])
async def test_a_draft_gives_way_to_one_reply(site, slack, model, ending):
    site.add_tool(look, read_only=True)
    await start(site)
    text = "Looking at https://a.example/secret <!here>"
    model.will(Reply(text, [tool_call("look", {})]), gate := Gate(ending))
    slack.say("go")
    draft = await sent(slack, 1)
    assert draft.body.startswith("Looking at …") and slack.reactions
    gate.open()
    await eventually(lambda: draft not in slack.sent and slack.sent and not slack.reactions)
    await settled(site, slack)
    assert len(slack.sent) == 1
    said, rest = slack.texts[0].split("\n\n")
    assert said.startswith("Looking at https://a.example/secret")
    assert rest.startswith("Done." if ending == "Done." else "I couldn't answer")


async def test_a_429_on_a_draft_only_delays_the_reply(site, slack, model):
    site.add_tool(look, read_only=True)
    await start(site)
    model.will(Reply("Looking", [tool_call("look", {})]), gate := Gate("Done."))
    slack.rate_limit("chat.postMessage", 30)
    slack.say("go")
    await eventually(lambda: slack.called("chat.postMessage"))
    gate.open()
    await postponed(site, HERE)
    site.clock.ahead += 31
    await sent(slack, 1)
    assert slack.texts == ["Looking\n\nDone."] and len(slack.called("chat.postMessage")) == 2


async def test_a_429_cools_the_whole_chat_and_no_other(site, up, slack):
    post, thread = site.app.delivery.post, Address("slack", OWNER, "1.000001")
    slack.rate_limit("chat.postMessage", 1000)
    await post(HERE, Outgoing("one"))
    assert (await postponed(site, HERE)).not_before > site.clock() + 900
    await post(thread, Outgoing("two"))
    await postponed(site, thread)
    await post(Address("slack", MEMBER), Outgoing("elsewhere"))
    await sent(slack, 1)
    assert slack.texts == ["elsewhere"] and len(slack.called("chat.postMessage")) == 2
    site.clock.ahead += 1001
    await sent(slack, 3)
    assert sorted(slack.texts) == ["elsewhere", "one", "two"]


async def test_only_the_rejected_chunk_of_a_long_reply_goes_plain(site, up, slack):
    table = "| a | b |\n|---|---|\n| <x@y.example> | 2 |\n\n"
    slack.fail("chat.postMessage", "invalid_blocks")
    await site.app.delivery.post(HERE, Outgoing(table + "**Bold** and `code`.\n" * 800))
    await settled(site, slack)
    first, second = slack.sent
    assert first.text.splitlines()[2] == "&lt;x@y.example&gt; | 2"
    assert not first.blocks and second.blocks
    assert "".join(slack.texts).count("Bold") == 800


async def test_a_reply_with_many_headings_keeps_its_formatting_and_buttons(site, up, slack):
    text = "".join(f"## Part {number}\nText\n" for number in range(60))
    await site.app.delivery.post(HERE, Outgoing(text, buttons=(Button("Help", "/help"),)))
    await settled(site, slack)
    assert all(message.blocks for message in slack.sent) and slack.sent[-1].buttons
    assert "".join(slack.texts).count("## Part") == 60


async def test_an_outage_is_waited_out_and_a_dead_chat_is_given_up(site, up, slack):
    slack.fail("chat.postMessage", status=503)
    await site.app.delivery.post(HERE, Outgoing("late"))
    await postponed(site, HERE)
    await site.app.delivery.post(Address("slack", "X1"), Outgoing("never"))
    site.clock.ahead += 5
    await settled(site, slack)
    assert slack.texts == ["late"]
    assert await site.app.db.read(outbox.count_waiting) == 0
    assert (await site.app.db.read(outbox.failures, 0))[0] == 1


async def test_a_button_works_after_a_restart_and_not_for_a_member(site, slack, model):
    paid = []

    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    site.add_tool(pay, needs_approval=True)
    await start(site)
    model.will(call("pay", amount=5), "Paid.")
    slack.say(f"{AT} pay", channel="C1")
    question = await sent(slack, 1)
    await settled(site, slack)
    await site.restart()
    await eventually(lambda: slack.sockets)
    slack.press(question, "Approve", MEMBER)
    assert "owner" in (await sent(slack, 2)).body
    await settled(site, slack)
    assert paid == [] and "Approve" in question.buttons
    slack.press(question, "Approve")
    await eventually(lambda: "Paid." in slack.texts and not question.buttons)
    assert paid == [5] and "Olga chose Approve." in json.dumps(question.blocks)


async def test_any_command_can_be_a_button(site, up, slack):
    await site.app.delivery.post(HERE, Outgoing("Hi", buttons=(Button("Afresh", "/new"),)))
    slack.press(await sent(slack, 1), "Afresh")
    reply = await sent(slack, 2)
    assert (reply.body, reply.thread) == ("This is a new conversation.", None)


async def test_files_go_out_and_a_pruned_one_is_explained(site, up, slack, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"1,2")
    files = [Artifact(name, "", "text/csv", 3, str(tmp_path / name)) for name in ("b.csv", "a.csv")]
    slack.fail("upload", status=502)
    await site.app.delivery.post(Address("slack", "C1", "1.000001"), Outgoing("", files=(*files,)))
    shared = await sent(slack, 2)
    assert slack.texts[0].startswith("I couldn't send b.csv. It is no longer kept.")
    assert (slack.content(shared), shared.thread) == (b"1,2", "1.000001")


async def test_a_reply_to_a_deleted_message_is_not_left_in_the_channel(site, up, slack, model):
    model.will(gate := Gate("Here it is."))
    asked = slack.say(f"{AT} go", channel="C1")
    await gate.reached.wait()
    slack.delete(asked)
    gate.open()
    await eventually(lambda: len(slack.sent) == 2)
    assert [message.channel for message in slack.sent] == [f"D{OWNER}"] * 2
    assert slack.texts[1] == "Here it is."


@pytest.mark.slow
async def test_a_turn_that_is_killed_is_answered_and_leaves_nothing(site, slack, model):
    model.will(Reply("Looking", [tool_call("look", {})]), Gate(), "Done.")
    await site.spawn()
    await eventually(lambda: slack.sockets)
    slack.say("go")
    await sent(slack, 1)
    with closing(sqlite3.connect(site.state / "aidaemon.db")) as db:
        await eventually(lambda: "chat.delete" in notes.get(db, "slack/leftovers"))
    await site.kill()
    await start(site)
    await eventually(lambda: slack.texts == ["Looking\n\nDone."])
    await eventually(lambda: not slack.reactions)
    assert slack.texts == ["Looking\n\nDone."]
