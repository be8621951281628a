"""News of learning that was made while no daemon ran."""

import json
import shutil
import sqlite3
from contextlib import closing

import aiohttp

from aidaemon.features.learning.store import lessons
from aidaemon.store import outbox
from aidaemon.store.migrate import MIGRATIONS, migrate
from tests.fakes.telegram import MEMBER, OWNER, FakeTelegram
from tests.features.learning.teaching import draft, repeat
from tests.harness import TOKEN, eventually


async def all_sent(site):
    async def is_empty():
        return await site.app.db.read(outbox.counts) == (0, 0)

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
