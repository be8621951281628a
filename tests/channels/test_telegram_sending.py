import io

import pytest
from PIL import Image

from aidaemon.core.channels import Button, Outgoing
from aidaemon.core.trace import Artifact
from aidaemon.core.turns import Address
from aidaemon.store import outbox
from tests.fakes.model import Gate, Reply, call, tool_call
from tests.fakes.telegram import FORUM, GROUP, HANG, MEMBER, OWNER, Refusal, flood
from tests.harness import eventually

PRIVATE = Address("telegram", str(OWNER))

# The library warns of its own use of retry_after.
pytestmark = pytest.mark.filterwarnings("ignore:.*attribute `retry_after`")


async def test_a_rejected_chunk_goes_plain_and_the_rest_stay_formatted(site, model, telegram):
    parts = [f"**part {n}** [here](https://example.com/{n}) " + "word " * 750 for n in range(4)]
    model.will("\n\n".join(parts))
    telegram.fail("sendMessage", None, Refusal(400, "Bad Request: can't parse entities"))
    await site.start()
    telegram.say("go")
    replies = await telegram.replies(4)
    assert [reply["text"][:6] for reply in replies] == [f"part {n}" for n in range(4)]
    assert ["entities" in reply for reply in replies] == [True, False, True, True]
    assert replies[1]["text"].endswith("https://example.com/1")


async def test_flood_control_pauses_every_topic_of_one_chat(site, model, telegram, caplog):
    model.will("a" * 4096 + "b")
    telegram.fail("sendMessage", None, flood(1000))
    await site.start()
    await telegram.ask("@test_bot one", chat=FORUM, topic=5)
    await eventually(lambda: "flood control" in caplog.text)
    telegram.say("@test_bot two", chat=FORUM, topic=6)
    await eventually(lambda: caplog.text.count("flood control") == 2)
    assert (await telegram.ask("elsewhere"))["chat_id"] == OWNER
    assert len(telegram.called("sendMessage")) == 3
    site.clock.ahead += 1001
    late = (await telegram.replies(4))[2:]
    assert {(reply["message_thread_id"], reply["text"]) for reply in late} == {(5, "b"), (6, "ok")}


async def test_an_outage_or_a_block_only_delays_a_reply(site, model, telegram, caplog):
    model.will(gate := Gate("blocked"), "delayed")
    await site.start()
    telegram.say("one")
    await gate.reached.wait()
    telegram.blocked.add(OWNER)
    gate.open()
    await eventually(lambda: site.app.db.read(outbox.has_held, PRIVATE))
    telegram.fail("sendMessage", Refusal(502))
    telegram.say("two")
    await eventually(lambda: "can't be reached" in caplog.text)
    site.clock.ahead += 5
    assert [reply["text"] for reply in await telegram.replies(2)] == ["blocked", "delayed"]


@pytest.mark.parametrize("can_be_written_to", [True, False])
async def test_a_reply_to_a_deleted_topic_goes_to_whoever_asked(
    site, model, telegram, can_be_written_to
):
    model.will(gate := Gate("a" * 4096 + "b"))
    await site.start()
    telegram.say("@test_bot go", MEMBER, FORUM, topic=5)
    await gate.reached.wait()
    telegram.delete_topic(FORUM, 5)
    telegram.blocked = set() if can_be_written_to else {MEMBER}
    gate.open()
    if not can_be_written_to:
        await telegram.replies()
        notice = telegram.sent.pop()
        assert notice["chat_id"] == FORUM and "send me a private message" in notice["text"]
        telegram.say("hello", MEMBER)
    why, *reply = (await telegram.replies(3))[:3]
    assert "no longer write where you asked" in why["text"]
    assert [part["text"] for part in reply] == ["a" * 4096, "b"]
    assert {part["chat_id"] for part in telegram.sent} == {MEMBER}


async def test_a_huge_reply_is_rendered_a_part_at_a_time(site, model, telegram):
    model.will("".join(f"**{n}** and [a link](https://example.com/{n})\n" for n in range(20_000)))
    telegram.fail("sendMessage", None, HANG)
    await site.start()
    await telegram.ask("go")
    rendered, raw = await site.app.db.read(
        lambda db: db.execute("SELECT total(NOT raw), total(raw) FROM outbox").fetchone()
    )
    assert rendered < 20 < raw
    assert (await telegram.ask("hello", MEMBER))["text"] == "ok"


async def test_the_parts_of_a_long_reply_keep_their_order_and_their_content(site, telegram):
    await site.start()
    lines = [f"{n} {'x' * 90}" for n in range(500)]
    text = "[see][1]\n```\n" + "\n".join(lines) + "\n```\n[1]: https://example.com/a"
    await site.app.delivery.post(PRIVATE, Outgoing(text, buttons=(Button("Help", "/help"),)))
    await site.app.delivery.post(PRIVATE, Outgoing("after"))
    await eventually(lambda: telegram.sent and telegram.sent[-1]["text"] == "after")
    *parts, _ = telegram.sent
    shown = [line for part in parts for line in part["text"].splitlines() if line]
    assert shown == ["[see][1]", *lines, "[1]: https://example.com/a"]
    assert [part for part in parts if "reply_markup" in part] == parts[-1:]


async def test_a_file_that_is_too_large_for_the_server_blocks_nothing(site, telegram):
    (file := site.folder / "big.csv").write_text("1")
    telegram.fail("sendDocument", Refusal(413, "Request Entity Too Large"))
    await site.start()
    files = (Artifact(file.name, "", "text/csv", 1, str(file)),)
    await site.app.delivery.post(PRIVATE, Outgoing("", files=files))
    assert "big.csv could not be sent" in (await telegram.replies())[0]["text"]


async def test_a_deleted_topic_never_changes_the_audience(site, telegram, caplog):
    await site.start()
    for chat in (FORUM, OWNER):
        await site.app.delivery.post(Address("telegram", str(chat), "5"), Outgoing("due"))
    await eventually(lambda: "thread not found" in caplog.text)
    assert [reply["chat_id"] for reply in await telegram.replies()] == [OWNER]


@pytest.mark.parametrize("trouble", ["none", "flood", "no drafts"])
async def test_a_preview_is_best_effort_and_the_reply_comes_once(site, model, telegram, trouble):
    def look() -> str:
        return "seen"

    site.add_tool(look, read_only=True)
    model.will(Reply("Let me **look**", [tool_call("look", {})]), gate := Gate("done"))
    telegram.has_drafts = trouble != "no drafts"
    telegram.fail("sendMessageDraft", flood(1) if trouble == "flood" else None)
    await site.start()
    telegram.say("go")
    (draft,) = await eventually(lambda: telegram.called("sendMessageDraft"))
    assert (draft["text"], draft["entities"][0]["type"]) == ("Let me look", "bold")
    assert telegram.called("sendChatAction")[0] == {"chat_id": OWNER, "action": "typing"}
    gate.open()
    await telegram.replies()
    assert [reply["text"] for reply in telegram.called("sendMessage")] == ["Let me look\n\ndone"]


async def test_a_button_works_after_a_restart_and_only_for_an_owner(site, model, telegram):
    paid = []

    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    site.add_tool(pay, needs_approval=True)
    model.will(call("pay", amount=5), "all paid")
    await site.start()
    question = await telegram.ask("@test_bot pay", chat=GROUP)
    await site.restart()
    telegram.press(question, "Approve", MEMBER)
    assert "owner" in (await telegram.replies(2))[1]["text"]
    await eventually(lambda: telegram.called("answerCallbackQuery"))
    assert (paid, telegram.called("editMessageReplyMarkup")) == ([], [])
    telegram.press(question, "Approve")
    await eventually(lambda: "all paid" in [reply["text"] for reply in telegram.sent])
    edits = await eventually(lambda: telegram.called("editMessageReplyMarkup"))
    assert edits == [{"chat_id": GROUP, "message_id": question["message"]["message_id"]}]
    assert paid == [5]


async def test_buttons_follow_the_last_chunk_and_carry_only_commands(site, model, telegram):
    await site.start()
    buttons = (Button("Words", "hello"), Button("Help", "/help"))
    await site.app.delivery.post(PRIVATE, Outgoing("a" * 5000, buttons=buttons))
    first, last = await telegram.replies(2)
    assert "reply_markup" not in first
    telegram.press(last, "Words")
    telegram.press(last, "Help")
    assert "Show this list" in (await telegram.replies(3))[2]["text"]
    await eventually(lambda: len(telegram.called("answerCallbackQuery")) == 2)
    assert model.requests == []


async def test_files_go_out_in_the_best_form_that_is_taken(site, telegram):
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    contents = {"a.png": picture.getvalue(), "b.png": b"no image", "é.csv": b"1", "d.csv": b""}
    for name, data in contents.items():
        (site.folder / name).write_bytes(data)
    files = tuple(
        Artifact(name, "", "image/png" if "png" in name else "text/csv", 9, str(site.folder / name))
        for name in (*contents, "pruned.csv")
    )
    await site.start()
    await site.app.delivery.post(PRIVATE, Outgoing("", files=files))
    image, broken, table, empty, pruned = await telegram.replies(5)
    assert image["photo"] == ("a.png", picture.getvalue())
    assert (broken["document"], table["document"]) == (("b.png", b"no image"), ("é.csv", b"1"))
    assert "d.csv could not be sent" in empty["text"]
    assert "pruned.csv was deleted" in pruned["text"]
