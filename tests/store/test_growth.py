"""What is done often takes no more of SQLite's instructions when more is stored."""

from dataclasses import replace

import pytest

from aidaemon.core.clock import DAY
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.trace import Trace
from aidaemon.core.turns import Address, Incoming
from aidaemon.features.history import Recall
from aidaemon.store import erasing, history, retention, transcripts, turns
from aidaemon.store.transcripts import Filter
from tests.harness import CHAT_TOKEN

# Reading a row takes at least three instructions, so any walk through so many shows.
ROWS = 600
MEMBER = Actor("telegram:7", "member", account="telegram:7")


async def instructions(db, work):
    counted = []

    def count_with(handler):
        return lambda connection: connection.set_progress_handler(handler, 10)

    await db.flush()
    for run in (db.read, db.write):
        await run(count_with(lambda: counted.append(10)))
    await work()
    await db.flush()
    for run in (db.read, db.write):
        await run(count_with(None))
    return sum(counted)


def add_past(db, count, at):
    """Of the owner, in the conversation that goes on, and then of a member."""
    for actor, address in ((OWNER, Address("http", "main")), (MEMBER, Address("telegram", "7"))):
        for number in range(count):
            turn = turns.add(db, Incoming(address, actor, f"Puffin {number}"), "chat", at)
            turns.settle(db, replace(turn, status="done", reply="Noted."), at)
        db.execute("UPDATE conversations SET history_after = ?", (turn.seq,))


async def a_message(site):
    await site.say("Where did I leave my kettle?")


async def a_clients_message(site):
    body = {"model": "aidaemon", "messages": [{"role": "user", "content": "Where is my kettle?"}]}
    assert (await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)).ok


async def the_status(site):
    await site.call("GET", "/api/status")


async def the_lists(site):
    def read(db):
        assert transcripts.threads(db, OWNER.scope, "", 5)
        assert turns.last_chat_on(db, "http")
        assert MEMBER.scope in erasing.scopes(db)
        for wanted in (Filter(), Filter(status="failed"), Filter(skill_key="none")):
            transcripts.matching(db, OWNER.scope, wanted, 5, 0)

    await site.app.db.read(read)


async def pruning(site):
    await retention.prune(site.app.db, site.app.config.settings.retention, site.clock)


@pytest.mark.parametrize("work", [a_message, a_clients_message, the_status, the_lists, pruning])
async def test_a_long_past_is_not_read_through(site, work):
    await site.start()
    db, counts = site.app.db, []
    await site.say("My kettle is in the attic.")
    site.clock.ahead = 100 * DAY
    for count in (10, ROWS):
        await db.write(add_past, count, site.clock() - 100 * DAY)
        await site.app.operations.offered(Recall).index_words(OWNER)
        await pruning(site)
        await work(site)
        counts.append(await instructions(db, lambda: work(site)))
    assert 0 < counts[1] < counts[0] + 3 * ROWS


async def test_a_members_room_is_found_without_reading_what_others_have_waiting(site):
    def add_waiting(db):
        for number in range(ROWS):
            other = Actor(f"telegram:{number + 10}", "member")
            turns.add(db, Incoming(Address("telegram", str(number)), other, "Hi"), "chat", 0)

    def instructions_of(db, query, *arguments):
        counted = []
        db.set_progress_handler(lambda: counted.append(1), 1)
        query(db, *arguments)
        db.set_progress_handler(None, 1)
        return len(counted)

    db = (await site.start()).app.db
    await db.write(add_waiting)
    in_all = await db.read(instructions_of, turns.count_open)
    assert await db.read(instructions_of, turns.require_room, MEMBER, 5000) < in_all + ROWS


async def test_a_short_reply_is_known_again_without_reading_those_that_have_its_words(site):
    guest = Actor("guest:1", "member")

    def add_replies(db, actor, replies):
        for reply in replies:
            turn = turns.add(db, Incoming(Address("http", "main"), actor, "Hi"), "chat", 0)
            turns.settle(db, replace(turn, status="done", reply=reply, trace=Trace(mark="web")), 1)

    async def look_up():
        asked = [(OWNER, "Done."), (OWNER, "Done!"), (MEMBER, "Done."), (OWNER, "Done?")]
        asked += [(Actor("guest:2", "member"), text) for text in ("Done?", "Done.")]
        marks = [await db.read(history.mark_behind, *one) for one in asked]
        assert marks == ["web", "", "", "", "web", ""]

    await site.start()
    db, counts = site.app.db, []
    await db.write(add_replies, OWNER, ["Done."])
    await db.write(add_replies, guest, ["Done?"])
    for count in (10, ROWS):
        await db.write(add_replies, OWNER, [f"Done with {number}." for number in range(count)])
        await db.write(add_replies, Actor("telegram:8", "member"), ["Done."] * count)
        counts.append(await instructions(db, look_up))
    assert 0 < counts[1] < counts[0] + ROWS
