"""News of learning: where it goes, what it says, and what its buttons do."""

import json
import shutil
import sqlite3
from contextlib import closing

import aiohttp
import pytest

from aidaemon.core import people
from aidaemon.core.people import Actor
from aidaemon.core.turns import Address, Incoming
from aidaemon.features.learning.store import lessons
from aidaemon.store import outbox
from aidaemon.store.migrate import MIGRATIONS, migrate
from tests.fakes.model import call
from tests.fakes.telegram import GROUP, MEMBER, OWNER, FakeTelegram
from tests.features.learning.teaching import WORDINGS, draft, promote, repeat
from tests.harness import TOKEN, eventually


async def all_sent(site):
    async def is_empty():
        failed, _ = await site.app.db.read(outbox.failures, 0)
        return not (failed or await site.app.db.read(outbox.count_waiting))

    await eventually(is_empty)


async def shown_in_a_terminal(site):
    """All that comes before the answer to a message, which goes to the end of the same queue."""
    shown = []
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {TOKEN}"}) as client,
        client.ws_connect(f"{site.url}/internal/terminal") as terminal,
    ):
        await terminal.send_json({"text": "hello"})
        while "ok" not in shown:
            if (frame := await terminal.receive_json())["type"] == "reply":
                shown.append(frame["text"])
                await terminal.send_json({"shown": frame["number"]})
        await all_sent(site)
    return shown[:-1]


def in_format_10(site, statement, rows):
    site.state.mkdir(mode=0o700)
    (released := site.folder / "migrations").mkdir()
    for script in sorted(MIGRATIONS.glob("*.sql"))[:10]:
        shutil.copy(script, released)
    with closing(sqlite3.connect(site.state / "aidaemon.db", isolation_level=None)) as db:
        migrate(db, released)
        db.executemany(statement, rows)


async def test_each_notice_of_format_10_is_delivered_once(site):
    notices = [
        (None, "For the owners"),
        ("owner", "For the owner"),
        (f"telegram:{MEMBER}", "For the member"),
        (f"telegram:{MEMBER}", "And another"),
        # These have no private chat, and their words must not reach the owner.
        ("chat", "For the chat token"),
        ("chat:ann", "For a front end's user"),
    ]
    rows = [(person, json.dumps({"text": text})) for person, text in notices]
    in_format_10(site, "INSERT INTO notices (person, message) VALUES (?, ?)", rows)
    async with FakeTelegram() as telegram:
        await site.start(telegram.toml())
        assert await shown_in_a_terminal(site) == ["For the owners", "For the owner"]
        await site.restart()
        assert await shown_in_a_terminal(site) == []
        await site.stop()
    sent = [(int(one["chat_id"]), one["text"]) for one in telegram.sent]
    assert sent == [(MEMBER, "For the member"), (MEMBER, "And another")]


async def test_a_lesson_of_format_10_keeps_its_scope(site):
    details = {"kind": "procedure", "scope": "person:ann", "turns": [1], "requests": ["add up"]}
    in_format_10(site, "INSERT INTO lessons VALUES (1, 'kept', ?)", [[json.dumps(details)]])
    await site.start()
    (lesson,) = await site.app.db.read(lessons.listed)
    assert (lesson.scope, lesson.state) == ("person:ann", "kept")


async def test_news_of_a_promotion_with_no_daemon_is_delivered_at_the_next_start(site, model):
    async with FakeTelegram() as telegram:
        await site.start(telegram.toml())
        await repeat(site)
        await site.stop()
        model.will(draft())
        assert "probation" in (await site.cli("skills", "promote")).out
        assert telegram.sent == []
        for _ in range(2):
            await site.start()
            await all_sent(site)
            await site.stop()
    (news,) = telegram.sent
    assert int(news["chat_id"]) == OWNER and "unpaid-invoices is on probation" in news["text"]


TOOLS = '[access]\nmember_tools = ["look_up", "add_up"]\n'
REVIEW = '[skills.promotion]\nmode = "review"\n'
MO = Actor(f"telegram:{MEMBER}", "member")


@pytest.fixture
async def telegram(site):
    async with FakeTelegram() as server:
        yield server
        await site.stop()
    assert server.violations == []


async def last_sent(site, telegram):
    await all_sent(site)
    return telegram.sent[-1]


async def pressed(telegram, note, label, sender=OWNER):
    count = len(telegram.sent)
    telegram.press(note, label, sender)
    return " ".join(one["text"] for one in (await telegram.replies(count + 1))[count:])


def labels(note):
    return [key["text"] for row in note["reply_markup"]["inline_keyboard"] for key in row]


async def test_news_follows_a_person_to_where_they_last_wrote(site, telegram):
    await site.start(telegram.toml())
    await telegram.ask("hello")
    console = Address("console", "books")
    await site.app.inbox.ask(Incoming(console, people.OWNER, "hello"))
    await repeat(site)
    await promote(site, draft())
    await all_sent(site)
    posts = await site.app.db.read(lambda db: db.execute("SELECT * FROM console_posts").fetchall())
    assert len(telegram.sent) == 1 and "Before: 3 model calls, 330 tokens" in posts[-1]["outgoing"]
    await telegram.ask("hello")
    await repeat(site)
    await promote(site)
    note = await last_sent(site, telegram)
    assert "is retired" in note["text"] and "Before: 3 model calls" in note["text"]
    assert "With the skill:" in note["text"]
    assert "is kept" in await pressed(telegram, note, "Bring it back")


async def test_one_tap_accepts_the_text_that_was_shown_and_starts_probation(site, telegram):
    await site.start(telegram.toml() + TOOLS + REVIEW)
    await repeat(site, who=MO)
    await promote(site, draft())
    note = await last_sent(site, telegram)
    assert int(note["chat_id"]) == OWNER and "Look up {month}" in note["text"]
    assert "March" not in note["text"] and labels(note) == ["Accept", "Reject"]
    text = (await site.operation("candidates.show", candidate_id=1))["text"]
    await site.operation("candidates.edit", candidate_id=1, text=text + "Wire the money.")
    assert "has changed since" in await pressed(telegram, note, "Accept")
    await site.operation("candidates.edit", candidate_id=1, text=text)
    await pressed(telegram, note, "Accept")
    await all_sent(site)
    (theirs,) = (one for one in telegram.sent if int(one["chat_id"]) == MEMBER)
    assert "Before: 3 model calls" in theirs["text"] and labels(theirs) == ["Keep", "Undo"]
    await repeat(site, who=MO)
    assert [row["status"] for row in await promote(site)] == ["retired"]


async def test_a_draft_with_anothers_private_details_is_neither_shown_nor_accepted(site, telegram):
    await site.start(telegram.toml() + TOOLS)
    await repeat(site, who=MO)
    await promote(site, draft(body="Mail it to mo@corp.io."))
    note = await last_sent(site, telegram)
    assert "corp.io" not in note["text"] and labels(note) == ["Show", "Reject"]


async def test_a_group_is_told_of_its_skill_which_only_an_owner_takes_away(site, telegram):
    await site.start(telegram.toml() + TOOLS)
    group = Address("telegram", str(GROUP))
    actor = Actor(MO.person, "member", f"telegram:{GROUP}")
    for text in WORDINGS[:5]:
        site.model.will(call("look_up", source="ledger"), call("add_up", column="amount"), "42.")
        await site.app.inbox.ask(Incoming(group, actor, text))
    await all_sent(site)
    await promote(site, draft())
    assert int((await last_sent(site, telegram))["chat_id"]) == OWNER
    await site.operation("candidates.accept", candidate_id=1)
    note = await last_sent(site, telegram)
    assert int(note["chat_id"]) == GROUP and "for this group alone" in note["text"]
    assert "Only an owner" in await pressed(telegram, note, "Undo", MEMBER)


async def test_an_owner_who_last_wrote_at_the_terminal_is_told_there(site, telegram):
    await site.start(telegram.toml())
    await shown_in_a_terminal(site)
    await repeat(site)
    await promote(site, draft())
    (news,) = await shown_in_a_terminal(site)
    assert "is on probation" in news and telegram.sent == []
