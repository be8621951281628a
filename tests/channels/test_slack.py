"""The real daemon and the real client library, against the fake Slack."""

import asyncio
import io
import itertools
import json
import logging
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from aidaemon.channels.slack.platform import Slack
from aidaemon.config.load import load_config
from aidaemon.core.channels import Button, ChannelRefused, Outgoing
from aidaemon.core.errors import AidaemonError, StorageError, TooLarge
from aidaemon.core.trace import Artifact
from aidaemon.core.turns import Address
from aidaemon.runtime.gateway import Gateway
from aidaemon.runtime.vitals import Vitals
from aidaemon.store import notes, outbox
from tests.fakes.model import Failure, Gate, Reply, call, tool_call
from tests.fakes.slack import APP_TOKEN, BOT, BOT_TOKEN, MEMBER, OWNER, STRANGER, FakeSlack, dm
from tests.harness import eventually

HERE = Address("slack", OWNER)
AT = f"<@{BOT}>"


@pytest.fixture
async def slack(site, caplog):
    caplog.set_level(logging.DEBUG, "aidaemon")
    async with FakeSlack() as server:
        site.configure(server.toml())
        yield server
        await site.stop()
    assert server.violations == []
    records = [*caplog.get_records("setup"), *caplog.get_records("call")]
    assert not [record for record in records if record.exc_info]
    written = str([record.getMessage() for record in records] + server.texts)
    assert BOT_TOKEN not in written and APP_TOKEN not in written


@pytest.fixture
async def up(site, slack):
    await start(site, slack)


async def start(site, slack):
    await site.start()
    await eventually(lambda: site.services.vitals["slack"].state == "up")


async def sent(slack, count):
    await eventually(lambda: len(slack.sent) >= count)
    return slack.sent[count - 1]


async def settled(site, slack):
    """Every event is acknowledged and every chunk delivered."""
    await eventually(lambda: not slack.unacknowledged)

    async def empty():
        waiting = await site.services.operations.db.read(outbox.addresses)
        return all(address.channel != "slack" for address in waiting)

    await eventually(empty)


def platform(site, **options):
    return Slack(load_config(site.config_file).settings.slack, **options)


def echo(seen):
    return "re " + seen.last.split("\n")[0]


async def test_a_direct_message_is_read_as_typed_and_answered_in_markdown(up, slack, model):
    model.will("**Yes**, <bob@example.com>, <!channel> <@UMEMBER> @here")
    slack.say(f"a &lt; b &amp;&amp; <https://a.example/?x=1&amp;y=2|docs>, says <@{MEMBER}>")
    reply = await sent(slack, 1)
    assert "a < b && docs (https://a.example/?x=1&y=2), says @Max" in model.requests[0].last
    assert (reply.channel, reply.thread) == (dm(OWNER), None)
    assert reply.blocks[0]["text"].startswith("**Yes**, <bob@example.com>")


async def test_a_mention_starts_a_thread_that_needs_no_more_mentions(up, slack, model):
    first = slack.say(f"{AT} about cats", channel="C1")
    assert (await sent(slack, 1)).thread == first.ts
    slack.say("idle talk", channel="C1")
    slack.say(f"<@{OWNER}> over to you", MEMBER, "C1", first.ts)
    slack.say("and kittens?", MEMBER, "C1", first.ts)
    assert (await sent(slack, 2)).thread == first.ts
    other = slack.say(f"{AT} about dogs", channel="G1")
    assert (await sent(slack, 3)).thread == other.ts
    _, second, third = model.requests
    assert "Olga: about cats" in second.text and "Max: and kittens?" in second.last
    assert "cats" not in third.text


async def test_repeats_edits_and_bots_get_no_answer(site, up, slack, model):
    message = slack.say(f"{AT} once", channel="C1")
    await sent(slack, 1)
    slack.redeliver(message)
    slack.redeliver(message, ts="1.000001", edited={"user": OWNER})
    slack.redeliver(message, ts="1.000002", subtype="message_changed")
    slack.say(f"{AT} beep", channel="C1", bot_id="B2")
    slack.say("last", channel="C1", thread=message.ts)
    await eventually(lambda: "last" in model.requests[-1].last)
    await sent(slack, 2)
    await settled(site, slack)
    assert len(model.requests) == len(slack.sent) == 2


async def test_a_stranger_gets_a_code_and_no_model(up, slack, model):
    slack.say("hello", STRANGER)
    assert "aidaemon pair" in (await sent(slack, 1)).body
    assert model.requests == []


async def test_a_thread_under_a_notice_is_seeded_with_it(site, up, slack, model):
    await site.services.delivery.post(HERE, Outgoing("The backup failed."))
    await site.services.delivery.post(Address("slack", "C1"), Outgoing("x " * 200 + "Disk full."))
    await settled(site, slack)
    private, public = sorted(slack.sent, key=lambda message: message.channel, reverse=True)
    slack.say("why?", thread=private.ts)
    assert (await sent(slack, 3)).thread == private.ts
    assert "> The backup failed." in model.requests[0].last
    assert slack.called("conversations.replies") == []
    await site.restart()
    await eventually(lambda: slack.sockets)
    slack.say("which?", channel="C1", thread=public.ts)
    await sent(slack, 4)
    assert "Disk full." in model.requests[1].last


async def test_a_parent_that_cannot_be_fetched_is_done_without(site, slack, model):
    parent = slack.say("Lunch is at noon", STRANGER, "C1")
    await start(site, slack)
    slack.rate_limit("conversations.replies", 60)
    slack.say(f"{AT} when?", channel="C1", thread=parent.ts)
    slack.say(f"{AT} well?", channel="C1", thread=parent.ts)
    await sent(slack, 2)
    assert len(slack.called("conversations.replies")) == 1
    assert "noon" not in model.requests[-1].text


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
    await start(site, slack)
    text = "Looking at https://a.example/secret <!here>"
    model.will(Reply(text, [tool_call("look", {})]), gate := Gate(ending))
    slack.say("go")
    draft = await sent(slack, 1)
    assert draft.body.startswith("Looking at …") and slack.reactions
    gate.open()
    await eventually(lambda: draft not in slack.sent and slack.sent and not slack.reactions)
    await settled(site, slack)
    assert len(slack.sent) == 1
    assert slack.texts[0].startswith("Done." if ending == "Done." else "I couldn't answer")


def look() -> str:
    return "nothing"


async def test_a_429_on_a_draft_only_delays_the_reply(site, slack, model):
    site.add_tool(look, read_only=True)
    await start(site, slack)
    model.will(Reply("Looking", [tool_call("look", {})]), gate := Gate("Done."))
    slack.rate_limit("chat.postMessage", 30)
    slack.say("go")
    await eventually(lambda: slack.called("chat.postMessage"))
    gate.open()
    await postponed(site, HERE)
    site.clock.ahead += 31
    await sent(slack, 1)
    assert slack.texts == ["Done."] and len(slack.called("chat.postMessage")) == 2


async def postponed(site, address):
    async def check():
        queued = await site.services.operations.db.read(outbox.first, address)
        return queued if queued and queued.attempts else None

    return await eventually(check)


async def test_a_429_cools_the_whole_chat_and_no_other(site, up, slack):
    post, thread = site.services.delivery.post, Address("slack", OWNER, "1.000001")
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
    await site.services.delivery.post(HERE, Outgoing(table + "**Bold** and `code`.\n" * 800))
    await settled(site, slack)
    first, second = slack.sent
    assert first.text.startswith("```\n| a | b |\n|---|---|\n| &lt;x@y.example&gt; | 2 |\n```")
    assert not first.blocks and second.blocks
    assert "".join(slack.texts).count("**Bold**") == 800


async def test_an_outage_is_waited_out_and_a_dead_chat_is_given_up(site, up, slack):
    slack.fail("chat.postMessage", status=503)
    await site.services.delivery.post(HERE, Outgoing("late"))
    await postponed(site, HERE)
    await site.services.delivery.post(Address("slack", "X1"), Outgoing("never"))
    site.clock.ahead += 5
    await settled(site, slack)
    assert slack.texts == ["late"]
    assert await site.services.operations.db.read(outbox.counts) == (0, 1)


async def test_a_button_works_after_a_restart_and_not_for_a_member(site, slack, model):
    paid = []

    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    site.add_tool(pay, needs_approval=True)
    await start(site, slack)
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
    await site.services.delivery.post(HERE, Outgoing("Hi", buttons=(Button("Afresh", "/new"),)))
    slack.press(await sent(slack, 1), "Afresh")
    reply = await sent(slack, 2)
    assert (reply.body, reply.thread) == ("This is a new conversation.", None)


async def test_files_come_in_as_documents_images_and_speech(site, up, slack, model):
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    files = [
        slack.file("notes.txt", b"milk"),
        slack.file("dot.png", picture.getvalue(), "image/png"),
        slack.file("audio_message.m4a", b"what is this", "audio/mp4", subtype="slack_audio"),
    ]
    slack.say("", files=files)
    await sent(slack, 1)
    assert "what is this" in model.requests[0].last and len(model.requests[0].images) == 1
    assert next(site.state.rglob("notes.txt")).read_bytes() == b"milk"
    with pytest.raises(TooLarge):
        await platform(site).download(files[0]["id"], 3)


async def test_the_token_stays_with_slack_and_lost_files_are_named(up, slack):
    async with FakeSlack() as other:
        away = other.file("away.txt", b"x")["url_private_download"]
        files = [
            slack.file("linked.txt", b"x", url_private_download=away),
            slack.file("moved.txt", b"x", redirect=away),
            slack.files.pop(slack.file("gone.txt", b"x")["id"]),
        ]
        slack.say("read these", files=files)
        reply = (await sent(slack, 1)).body
        assert other.calls == []
    assert reply.count("kept outside Slack") == 2
    assert "gone.txt could not be used. Slack no longer has it" in reply


async def test_files_go_out_and_a_pruned_one_is_explained(site, up, slack, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"1,2")
    files = [Artifact(name, "", "text/csv", 3, str(tmp_path / name)) for name in ("b.csv", "a.csv")]
    await site.services.delivery.post(Address("slack", "C1", "1.000001"), Outgoing("", files=files))
    shared = await sent(slack, 2)
    assert slack.texts[0].startswith("I couldn't send b.csv. It is no longer kept.")
    assert (slack.content(shared), shared.thread) == (b"1,2", "1.000001")


async def test_what_was_sent_while_down_is_answered_once_and_in_order(site, slack, model):
    model.default, slack.page_size = echo, 2
    slack.say("from before the first start")
    await start(site, slack)
    old = slack.say(f"{AT} old", channel="C1")
    await sent(slack, 1)
    await eventually(lambda: len(slack.called("conversations.open")) == 2)
    await settled(site, slack)
    await site.stop()
    await eventually(lambda: not slack.sockets)
    for text in ("one", "two", "three"):
        slack.say(text)
    slack.say("follow-up", channel="C1", thread=old.ts)
    new = slack.say(f"{AT} new", channel="C1")
    slack.say("and more", channel="C1", thread=new.ts)
    release = slack.hold("conversations.history")
    await start(site, slack)
    await eventually(lambda: slack.called("conversations.history"))
    slack.fail("conversations.history", status=500)
    slack.say("four")
    await eventually(lambda: "re four" in slack.texts)
    release.set()
    await sent(slack, 8)
    await settled(site, slack)
    direct = [message.body for message in slack.sent if message.channel == dm(OWNER)]
    assert direct == ["re one", "re two", "re three", "re four"]
    assert {(m.body, m.thread) for m in slack.sent[1:] if m.channel == "C1"} == {
        ("re Olga: follow-up", old.ts),
        ("re Olga: new", new.ts),
        ("re Olga: and more", new.ts),
    }
    assert len(slack.sent) == 8


async def test_a_turn_that_is_killed_is_answered_and_leaves_nothing(site, slack, model):
    model.will(Reply("Looking", [tool_call("look", {})]), Gate(), "Done.")
    await site.spawn()
    await eventually(lambda: slack.sockets)
    slack.say("go")
    await sent(slack, 1)
    with closing(sqlite3.connect(site.state / "aidaemon.db")) as db:
        await eventually(lambda: "chat.delete" in notes.get(db, "slack/leftovers"))
    await site.kill()
    await start(site, slack)
    await eventually(lambda: "Done." in slack.texts and len(slack.sent) == 1)
    await eventually(lambda: not slack.reactions)
    assert slack.texts == ["Done."]


@pytest.mark.parametrize("fault", ["drop", "refresh", "silence"])
async def test_a_lost_connection_is_made_again_and_nothing_is_missed(site, up, slack, fault):
    slack.say("first")
    await sent(slack, 1)
    slack.ack_secs = 600
    if fault == "refresh":
        await slack.disconnect()
    slack.drop() if fault == "drop" else slack.mute()
    slack.say("in the gap")

    def reopened():
        site.clock.ahead += 10 * (fault == "silence" and bool(slack.sockets) and slack.opened == 1)
        return slack.opened == 2

    await eventually(reopened)
    await sent(slack, 2)
    assert len(slack.sockets) == 1


async def test_only_answered_pings_count_as_life(site, slack):
    await site.start("")
    site.configure(slack.toml())
    beats = itertools.count()

    class Port(Gateway):
        def alive(self):
            if next(beats) == 3:
                slack.mute()

    port = Port("slack", site.services, Vitals("slack", site.clock))
    with pytest.raises(AidaemonError, match="connection to Slack was lost"):
        await platform(site, ping_secs=0.2).run(port)
    assert next(beats) <= 5
    await eventually(lambda: not slack.sockets)


async def test_an_event_that_was_not_stored_is_not_acknowledged(site, slack, caplog):
    await site.start("")
    site.configure(slack.toml())
    slack.ack_secs, offered = 0.1, []

    class Port(Gateway):
        async def receive(self, received):
            offered.append(len(slack.unacknowledged))
            raise StorageError("The disk is full.")

    port = Port("slack", site.services, Vitals("slack", site.clock))
    running = asyncio.create_task(platform(site).run(port))
    await eventually(lambda: slack.sockets)
    slack.say("keep me", channel="C1", thread="1.000001", parent_user_id=BOT)
    await eventually(lambda: len(offered) >= 3)
    running.cancel()
    await asyncio.wait([running])
    assert offered[:3] == [1, 1, 1] and "disk is full" in caplog.text


async def test_other_connections_are_warned_of(site, slack, caplog):
    slack.other_connections = 1
    await start(site, slack)
    assert "Slack reports 2 connections" in caplog.text


@pytest.mark.parametrize("key, token", [("bot_token", BOT_TOKEN), ("app_token", APP_TOKEN)])
async def test_a_bad_token_is_named(site, slack, key, token):
    await site.start(slack.toml().replace(token, token + "x"))
    vitals = site.services.vitals["slack"]
    await eventually(lambda: vitals.refused)
    assert f"slack.{key}" in vitals.problem


async def test_check_names_the_bot_and_missing_scopes_and_takes_nothing(site, slack):
    assert await platform(site).check() == "@aidaemon in Acme"
    slack.scopes.remove("files:read")
    with pytest.raises(ChannelRefused, match="files:read"):
        await platform(site).check()
    assert slack.opened == 0
