"""The table of rights, and who is who, through a real channel."""

import io
import re
from dataclasses import asdict

import pytest
from PIL import Image

from aidaemon.core.turns import Address
from aidaemon.store import outbox
from tests.fakes.model import Failure, call
from tests.fakes.telegram import (
    GROUP,
    HANG,
    MEMBER,
    OWNER,
    STRANGER,
    USERNAME,
    FakeTelegram,
    Refusal,
)
from tests.harness import eventually


@pytest.fixture
async def telegram(site):
    async with FakeTelegram() as fake:
        await site.start(fake.toml())
        yield fake
        await site.stop()


async def ask(telegram, text, sender=OWNER, chat=None, **fields):
    """The text of the next message in that chat."""
    before, where = len(telegram.sent), chat or sender
    if chat:
        mention = [{"type": "mention", "offset": 0, "length": len(USERNAME) + 1}]
        text, fields = f"@{USERNAME} {text}", {"entities": mention}
    telegram.say(text, sender=sender, chat=where, **fields)
    here = await eventually(lambda: [s for s in telegram.sent[before:] if s["chat_id"] == where])
    return here[0]["text"]


async def test_a_stranger_gets_one_code_and_no_model_until_paired(site, telegram, model):
    code = re.search(r"aidaemon pair (\w+)", await ask(telegram, "hi", STRANGER))[1]
    telegram.say("hi again", sender=STRANGER)
    await ask(telegram, "/help")
    assert (len(telegram.sent), model.requests) == (2, [])
    assert "now a member" in (await site.cli("pair", code.lower())).out
    assert await ask(telegram, "hi", STRANGER) == "ok"
    assert "Only an owner" in await ask(telegram, "/cost", STRANGER)
    await site.operation("access.unpair", account=f"telegram:{STRANGER}")
    assert "private" in await ask(telegram, "hi", STRANGER)


async def test_private_things_reach_only_their_persons_private_chats(site, telegram, model, home):
    (home / ".claude/skills").mkdir(parents=True)
    (home / ".claude/skills/diary.md").write_text("Keeps a diary.")
    model.will(call("remember_fact", category="user", key="pet", value="Axolotl"))
    await site.say("my pet is an axolotl")
    for sender, chat, private in (
        (OWNER, None, True),
        (OWNER, GROUP, False),
        (MEMBER, None, False),
    ):
        model.will(call("search_history", query="pet"))
        await ask(telegram, "hello", sender, chat)
        seen = model.requests[-1].text.lower()
        assert ("axolotl" in seen, "diary" in seen) == (private, private)
    await site.operation("access.link", account=f"telegram:{MEMBER}", to="owner")
    assert "Axolotl" in await ask(telegram, "/facts", MEMBER)
    assert "Only an owner" in await ask(telegram, "/mode devops off", MEMBER)


async def test_a_members_script_is_approved_in_the_owners_private_chat(site, telegram, model):
    site.write_skill("kit", files={"a.sh": "echo ran"})
    script = call("read_execute_skill_file", skill_id="kit", file_path="a.sh")
    model.will(script, "Done.", script)
    assert "owner's approval" in await ask(telegram, "run it", MEMBER)
    (question,) = await eventually(lambda: [s for s in telegram.sent if s["chat_id"] == OWNER])
    assert f"telegram:{MEMBER} asks" in question["text"]
    assert await ask(telegram, "/approve") == "Approved."
    await eventually(lambda: any(sent["text"] == "Done." for sent in telegram.sent))
    assert await ask(telegram, "again", MEMBER) == "ok"
    assert "ran" in model.requests[-1].last
    assert {"read_file", "web_fetch", "schedule"} <= set(model.requests[-1].tools)
    assert "terminal" not in model.requests[-1].tools


async def test_an_image_is_kept_for_a_follow_up_and_a_blind_model_says_so(site, telegram, model):
    picture = io.BytesIO()
    Image.new("RGB", (4000, 20)).save(picture, "PNG")
    document = telegram.file(picture.getvalue()) | {"file_name": "wide.png"}
    await ask(telegram, None, caption="look", document=document)
    model.default = lambda seen: Failure(400, "text only") if seen.images else "ok"
    assert "could not take the images" in await ask(telegram, "and on the left?")
    assert [len(seen.images) for seen in model.requests] == [1, 1, 0]
    assert model.requests[0].images[0].startswith("data:image/jpeg")


async def test_a_deaf_channel_is_reported_elsewhere_and_then_fails_health(site, telegram):
    await ask(telegram, "hello")
    telegram.fail("getUpdates", *[HANG] * 50)
    await ask(telegram, "the last one heard")
    site.clock.ahead = 200
    db = site.app.db
    alert = await eventually(lambda: db.read(outbox.first, Address("terminal", "main")))
    assert "Telegram is not receiving" in alert.content.text
    assert await site.reply("hello") == "ok"
    assert (await site.request("GET", "/health")).status == 200
    site.clock.ahead = 1200
    assert (await site.request("GET", "/health")).status == 503


async def test_the_first_owner_keeps_their_facts_when_a_second_comes(site, telegram):
    await site.operation("memory.remember", category="user", key="pet", value="Axolotl")
    code = re.search(r"aidaemon pair (\w+)", await ask(telegram, "hi", STRANGER))[1]
    await site.operation("access.pair", code=code, owner=True)
    assert "Axolotl" in await ask(telegram, "/facts")
    assert "Axolotl" not in await ask(telegram, "/facts", STRANGER)


async def test_a_question_finds_another_owner_and_a_removed_member_gets_nothing(
    site, telegram, model
):
    site.write_skill("kit", files={"a.sh": "touch ran"})
    model.will(call("read_execute_skill_file", skill_id="kit", file_path="a.sh"))
    telegram.fail("sendMessage", *[Refusal(403, "Forbidden: bot was blocked by the user")] * 2)
    telegram.say("run it", sender=MEMBER)
    db = site.app.db
    question = await eventually(lambda: db.read(outbox.first, Address("terminal", "main")))
    await site.stop()
    await site.start(telegram.toml(members=()))
    assert (await site.approve(asdict(question.content)))["status"] == "failed"
    assert not list(site.state.glob("workspaces/*/ran"))


async def test_a_schedule_that_reaches_nobody_is_paused_and_its_maker_told(site, telegram, model):
    model.will(call("schedule", action="create", name="ping", when="every 5m", text="Ping"))
    await ask(telegram, "remind us", chat=GROUP)
    telegram.fail("sendMessage", Refusal(403, "Forbidden: bot was kicked from the group chat"))
    site.clock.ahead = 301
    _, _, reply, note = await telegram.replies(4)
    assert (reply["chat_id"], reply["text"], note["chat_id"]) == (OWNER, "Ping", OWNER)
    assert "I paused the schedule ping" in note["text"]
