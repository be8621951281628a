"""What one person said reaches no other, and the host's details reach only an owner in private."""

import json

import pytest

from aidaemon.core.disclosure import told
from aidaemon.core.errors import NotFound
from aidaemon.core.people import Actor
from aidaemon.store import turns
from tests.engine.test_access import ask
from tests.fakes.model import Failure, call
from tests.fakes.telegram import GROUP, MEMBER, OWNER, STRANGER, FakeTelegram
from tests.harness import CHAT_TOKEN, eventually


@pytest.fixture
async def telegram(site):
    async with FakeTelegram() as fake:
        await site.start(fake.toml())
        yield fake
        await site.stop()


async def last_turn_id(site):
    query = "SELECT id FROM turns WHERE kind = 'chat' ORDER BY seq DESC"
    return await site.app.db.read(lambda db: db.execute(query).fetchone()[0])


async def test_a_new_sole_owner_starts_afresh_until_linked(site, telegram, model):
    model.will(
        call("remember_fact", category="user", key="pet", value="Axolotl"),
        call("schedule", action="create", name="feed", when="every 5m", text="Feed the axolotl"),
    )
    await ask(telegram, "my pet is an axolotl")
    await site.stop()
    await site.start(telegram.toml(owners=(STRANGER,), members=()))
    await site.restart()
    model.will(call("search_history", query="pet"), call("schedule", action="list"))
    await ask(telegram, "hello", STRANGER)
    assert "axolotl" not in model.requests[-1].text.lower()
    assert f"aidaemon pair --link telegram:{STRANGER} owner" in (await site.cli("pair")).err

    await site.operation("access.link", account=f"telegram:{STRANGER}", to="owner")
    assert "Axolotl" in await ask(telegram, "/facts", STRANGER)
    site.clock.ahead = 301
    (sent,) = await eventually(lambda: [s for s in telegram.sent if "Feed the" in s["text"]])
    assert sent["chat_id"] == STRANGER


async def test_an_owner_paired_in_place_of_another_starts_afresh(site):
    async with FakeTelegram() as telegram:
        await site.start(telegram.toml(owners=(), members=()))
        for sender, person in ((OWNER, "owner"), (STRANGER, f"telegram:{STRANGER}")):
            await ask(telegram, "hi", sender)
            (knock,) = (await site.operation("access.overview"))["waiting"]
            await site.operation("access.pair", code=knock["code"], owner=True)
            (known,) = (await site.operation("access.overview"))["accounts"]
            assert known["person"] == person
            await site.operation("access.unpair", account=known["account"])
        await site.stop()


async def test_the_owner_reads_a_groups_turn_and_not_a_members(site, telegram):
    for chat, status in ((None, 404), (GROUP, 200)):
        await ask(telegram, "my diagnosis", MEMBER, chat)
        turn_id = await last_turn_id(site)
        assert (await site.request("GET", f"/api/turns/{turn_id}")).status == status
        body = {"arguments": {"turn_id": turn_id}}
        saving = await site.request("POST", "/internal/operations/evals.save", json=body)
        assert saving.status == status


async def test_approving_a_members_step_does_not_show_their_answer(site, telegram, model):
    site.write_skill("kit", files={"a.sh": "echo ran"})
    model.will(call("read_execute_skill_file", skill_id="kit", file_path="a.sh"), "Your diagnosis")
    await ask(telegram, "run it", MEMBER)
    (question,) = await site.app.activity.questions(Actor("owner", "owner"))
    turn = await site.approve({"approval": {"id": question.approval.id}})
    assert (turn["status"], turn["reply"], turn["skills"]) == ("done", "Approved.", [])
    await eventually(lambda: any(sent["text"] == "Your diagnosis" for sent in telegram.sent))


async def test_the_owner_can_stop_a_members_schedule_but_not_read_it(site, telegram, model):
    model.will(call("schedule", action="create", name="pills", when="every 5m", text="Take pills"))
    await ask(telegram, "remind me", MEMBER)
    (listed,) = await site.operation("schedules.list", everyone=True)
    paused = await site.operation("schedules.pause", reference=str(listed["id"]), everyone=True)
    assert paused["status"] == "paused"
    assert "pills" not in json.dumps([listed, paused])
    assert "Take pills" in await ask(telegram, "/schedules", MEMBER)


async def test_a_failure_names_the_provider_only_to_an_owner_in_private(site, telegram, model):
    model.default = lambda seen: Failure(500, "org-4711 is down")
    address = model.url.split("/")[2].split(":")[0]
    for sender, chat, shown in ((OWNER, None, True), (OWNER, GROUP, False), (MEMBER, None, False)):
        said = await ask(telegram, "hi", sender, chat) + await ask(telegram, "/why", sender, chat)
        assert "I couldn't answer" in said
        assert (address in said, "org-4711" in said) == (shown, shown)
    body = {"messages": [{"role": "user", "content": "hi"}]}
    answer = await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
    assert address not in await answer.text()


async def test_paths_reach_neither_a_member_nor_a_group(site, telegram, model):
    (site.library / "torn").mkdir(parents=True)
    (site.library / "torn/SKILL.md").write_bytes(b"\0\0")
    assert str(site.state) in await eventually(lambda: site.reply("/skills torn"))
    for sender, chat in ((OWNER, GROUP), (MEMBER, None)):
        for command in ("/skills torn", "/skill torn", "/mode torn off"):
            assert str(site.state) not in await ask(telegram, command, sender, chat)
    model.will(call("manage_skills", action="list"))
    await ask(telegram, "which skills are there?", chat=GROUP)
    assert "torn" in model.requests[-1].last and str(site.state) not in model.requests[-1].text


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("/srv/state/skills/kit/SKILL.md: is empty.", "…/SKILL.md: is empty."),
        ("No answer from http://search.corp/q?x=1.", "No answer from [address]."),
        ("Cannot connect to host db:5432 ('10.0.0.5', 5432)", "Cannot connect to host [address] ("),
        ("Use /help, and/or a/b/c at 09:30.", "Use /help, and/or a/b/c at 09:30."),
        ("https://example.com/mine is gone.", "https://example.com/mine is gone."),
    ],
)
def test_an_error_keeps_only_the_places_that_the_person_named(message, shown):
    said = told(Actor("someone", "member"), NotFound(message), "get https://example.com/mine")
    assert said.startswith(shown)
    assert "10.0.0.5" not in said


async def test_the_owner_cannot_have_a_turn_run_in_a_members_conversation(site, telegram):
    await ask(telegram, "my diagnosis", MEMBER)
    theirs = (await site.app.db.read(turns.get, await last_turn_id(site))).conversation_id
    address = {"channel": "telegram", "chat": str(MEMBER)}
    for name, arguments in (
        (
            "schedules.create",
            {"name": "a", "when": "1h", "prompt": "Sum up", "conversation_id": theirs},
        ),
        ("disk.here", {"address": address}),
    ):
        body = {"arguments": arguments}
        assert (await site.request("POST", f"/internal/operations/{name}", json=body)).status == 403
