"""A platform that is added by one line, and whose private chats have ids unlike its users'."""

import asyncio
import io
import sqlite3
from contextlib import closing
from importlib.resources import files

import pytest

from aidaemon import load_config
from aidaemon.channels import PLATFORMS
from aidaemon.cli.doctor.channels import channels
from aidaemon.cli.interview import set_up
from aidaemon.core.channels import RetryLater, Shut
from aidaemon.core.errors import ConfigError
from aidaemon.ui.findings import Finding
from tests.fakes.model import KEY, call
from tests.fakes.rooms import MAX, OLGA, TOKEN, FakeRooms
from tests.harness import eventually, opened

IDA = "@ida:example.org"


@pytest.fixture
async def rooms(site, monkeypatch):
    fake = FakeRooms()
    monkeypatch.setattr(FakeRooms, "current", fake)
    monkeypatch.setitem(PLATFORMS, "rooms", "tests.fakes.rooms:RoomsSettings")
    site.configure(fake.toml())
    yield fake
    await site.stop()
    assert fake.violations == []


async def a_member_asks_for_approval(site, rooms, model):
    site.write_skill("kit", files={"a.sh": "echo ran"})
    model.will(call("read_execute_skill_file", skill_id="kit", file_path="a.sh"), "Done.")
    await site.start()
    await rooms.say(MAX, "run it")


async def test_an_owner_who_never_wrote_is_asked_and_the_answer_counts(site, rooms, model):
    rooms.faults[OLGA].append(RetryLater("The server is busy.", 600))
    await a_member_asks_for_approval(site, rooms, model)
    await eventually(lambda: not rooms.faults[OLGA])
    await site.restart()
    site.clock.ahead += 601
    await eventually(lambda: rooms.told(OLGA, f"rooms:{MAX}"))
    await rooms.say(OLGA, "/approve")
    await eventually(lambda: rooms.told(MAX, "Done.") and rooms.told(OLGA, "Approved."))
    assert "ran" in model.requests[-1].last


async def test_an_owner_who_cannot_be_reached_is_passed_over(site, rooms, model):
    site.configure(rooms.toml(owners=(OLGA, IDA)))
    rooms.faults[OLGA].append(Shut("She takes no invitations."))
    await a_member_asks_for_approval(site, rooms, model)
    await eventually(lambda: rooms.told(IDA, f"rooms:{MAX}"))
    await rooms.say(IDA, "/approve")
    await eventually(lambda: rooms.told(MAX, "Done."))
    assert OLGA not in rooms.rooms


async def test_what_waited_arrives_when_its_owner_writes_first(site, rooms, model):
    rooms.faults[OLGA].append(Shut("She takes no invitations."))
    await a_member_asks_for_approval(site, rooms, model)
    await eventually(lambda: not rooms.faults[OLGA])
    await rooms.say(OLGA, "/status")
    await eventually(lambda: rooms.told(OLGA, f"rooms:{MAX}"))


async def test_a_reminder_reaches_the_owners_room_and_follows_it(site, rooms, model):
    model.will(call("schedule", action="create", name="tea", when="every 1h", text="Tea time"))
    await site.start()
    await site.say("remind me")
    for _ in range(2):
        site.clock.ahead += 3601
        await eventually(lambda: rooms.told(OLGA, "Tea time"))
        await rooms.replace_room(OLGA)


async def test_a_notice_reaches_the_owners_room(site, rooms):
    # The model's server answers 404, which to Telegram's client is a wrong token.
    await site.start(f'{rooms.toml()}[telegram]\nbot_token = "1:a"\napi_url = "{site.model.url}"')
    await eventually(lambda: rooms.told(OLGA, "Telegram is not receiving"))


async def test_a_schedule_follows_its_maker_to_an_account_that_never_wrote(site, rooms, model):
    model.will(call("schedule", action="create", name="news", when="every 1h", prompt="Any news?"))
    await site.start()
    await rooms.say(OLGA, "keep me posted")
    await eventually(lambda: rooms.told(OLGA, "ok"))
    site.configure(rooms.toml(owners=(IDA,)))
    await site.restart()
    await site.operation("access.link", account=f"rooms:{IDA}", to="owner")
    model.will("No news.")
    site.clock.ahead += 3601
    await eventually(lambda: rooms.told(IDA, "No news."))


async def test_its_section_is_checked_like_any_other(site, rooms):
    site.configure(rooms.toml() + "acess_token = 1")
    config = load_config(site.config_file)
    assert "Did you mean rooms.access_token?" in config.warnings[0]
    assert TOKEN in config.secrets
    site.configure(rooms.toml(owners=("olga",)))
    with pytest.raises(ConfigError, match="rooms is wrong: list users by id"):
        load_config(site.config_file)


async def test_init_and_doctor_know_it(site, rooms, model, monkeypatch, capsys):
    site.config_file.unlink()
    answers = ("custom", model.url, KEY, "big", "y", "wrong-0123456789", OLGA, "n", TOKEN, OLGA)
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(answers) + "\n"))
    await asyncio.to_thread(set_up, site.config_file, {"rooms": ""})
    said = capsys.readouterr().err
    assert "Rooms rejects the token" in said and "wrong-0123456789" not in said
    assert "It works: @bot:example.org" in said
    config = load_config(site.config_file)
    assert config.settings.rooms.roles == {OLGA: "owner"}
    async with opened(site.config_file, "command", site.clock) as operations:
        assert [f async for f in channels(operations)] == [
            Finding("rooms", "ok", "@bot:example.org")
        ]


def test_private_chats_from_before_the_table_are_known():
    (script,) = files("aidaemon.store").joinpath("migrations").glob("*_private_chats.sql")
    chats = ("telegram 7", "telegram 7", "telegram -100", "slack U1", "slack C1", "http 7")
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE conversations (channel, chat)")
        db.executemany("INSERT INTO conversations VALUES (?, ?)", map(str.split, chats))
        db.executescript(script.read_text())
        found = dict(db.execute("SELECT account, chat FROM private_chats"))
    assert found == {"telegram:7": "7", "slack:U1": "U1"}
