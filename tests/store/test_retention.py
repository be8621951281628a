import pytest

from aidaemon.core.channels import Outgoing
from aidaemon.core.clock import DAY
from aidaemon.core.messages import Message
from aidaemon.features.learning.store import runs
from aidaemon.store import outbox, retention, turns
from tests.fakes.model import call
from tests.harness import eventually

SETTINGS = "[turns]\napproval_expiry_secs = 1e9\n[retention]\n"


@pytest.fixture
async def shop(site):
    def pay() -> str:
        return "a receipt"

    site.add_tool(pay, needs_approval=True)
    return await site.start(SETTINGS)


async def ask_to_pay(site, conversation="main"):
    site.model.will(call("pay"))
    return await site.say("pay", conversation)


async def counts(site, *tables):
    def count(db):
        return [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]

    await site.app.db.flush()
    return await site.app.db.read(count)


async def prune_after(site, days):
    site.clock.ahead = days * DAY
    app = site.app
    await retention.prune(app.db, app.config.settings.retention, site.clock)


async def test_the_record_goes_in_stages_and_the_words_stay(shop):
    def fail_one_chunk(db):
        for text in ("failed", "waits"):
            outbox.add(db, 1, Outgoing(text), shop.clock())
        outbox.give_up(db, 1, "blocked")

    shop.model.will(call("pay"))
    turn = await shop.approve(await shop.say("$summarize and pay"))
    for command in ("/help", "/new"):
        await shop.say(command)
    await shop.app.db.write(fail_one_chunk)
    tables = ("turns", "steps", "approvals", "outbox", "activations", "usage")
    before = await counts(shop, *tables)
    assert before[:5] == [3, 2, 1, 2, 1]

    await prune_after(shop, 89)
    assert await counts(shop, *tables) == before
    assert (await shop.turn(turn))["trace"]["tool_calls"]

    await prune_after(shop, 91)
    assert await counts(shop, *tables) == [2, 0, 0, 1, *before[4:]]
    assert await counts(shop, "outbox WHERE failed") == [0]
    left = await shop.turn(turn)
    assert (left["reply"], left["trace"]["ending"]) == ("ok", "answered")
    assert left["trace"]["tool_calls"] == left["skills"] == []
    assert "too old" in await shop.reply("/why")

    await prune_after(shop, 366)
    assert await counts(shop, "activations", "usage") == [0, 0]


async def test_steps_in_context_and_unfinished_turns_are_left_alone(shop, model):
    await shop.approve(await ask_to_pay(shop))
    await shop.approve(await ask_to_pay(shop, "other"))
    await shop.say("/new", "other")
    waiting = await ask_to_pay(shop, "third")
    await prune_after(shop, 1000)
    assert await counts(shop, "steps") == [3]
    await shop.say("and?")
    assert "a receipt" in model.requests[-1].text
    assert (await shop.approve(waiting))["status"] == "done"
    assert model.requests[-1].last == "a receipt"


async def test_learning_still_knows_where_a_strangers_text_came_in(shop):
    db = shop.app.db
    for text in ("read a page", "go on", "/new", "afresh"):
        await shop.say(text)
    page = Message("tool", "a page", tool_call_id="1", untrusted="web")
    await db.write(turns.add_steps, 1, [page])
    mark = "UPDATE turns SET trace = json_set(trace, '$.mark', 'web') WHERE seq = 1"
    await db.write(lambda connection: connection.execute(mark).rowcount)
    await prune_after(shop, 91)
    assert [step.content for step in await db.read(turns.steps, 1)] == [""]
    assert [await db.read(runs.follows_strangers_text, seq) for seq in (2, 4)] == [True, False]


async def test_a_throw_away_conversation_goes_once_it_is_empty(shop):
    for text in ("/help", "hello"):
        await shop.call("POST", "/internal/ask", {"id": text, "text": text})
    await shop.say("/help")
    await prune_after(shop, 91)
    assert await counts(shop, "conversations", "conversations WHERE chat = '/help'") == [2, 0]


async def test_a_row_in_any_table_keeps_its_conversation(shop):
    await shop.call("POST", "/internal/ask", {"id": "kept", "text": "/help"})
    bookmarks = "CREATE TABLE bookmarks AS SELECT id AS conversation_id FROM conversations"
    await shop.app.db.write(lambda db: db.execute(bookmarks).close())
    await prune_after(shop, 91)
    assert await counts(shop, "turns", "conversations") == [0, 1]


async def test_the_daemon_prunes_by_itself_past_one_batch_unless_told_not_to(shop):
    def spend(db):
        rows = [(at,) for at in (*[0] * 3 * retention.BATCH, shop.clock(), 0)]
        db.executemany("INSERT INTO usage VALUES (?, 'answer', 'p', 'm', 1, 1, 0, 0)", rows)

    async def pruned():
        return await counts(shop, "usage") == [1]

    await shop.stop()
    await shop.start(f"{SETTINGS}usage_days = 0")
    await shop.app.db.write(spend)
    await prune_after(shop, 0)
    assert await counts(shop, "usage") == [3 * retention.BATCH + 2]
    await shop.stop()
    await shop.start(SETTINGS)
    await eventually(pruned)


async def test_a_turn_that_ends_late_is_pruned_though_later_ones_were(shop, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 1)
    await shop.say("first", "other")
    waiting = await ask_to_pay(shop)
    await shop.say("third", "other")
    dropped = "turns WHERE json_extract(trace, '$.dropped')"
    await prune_after(shop, 91)
    assert await counts(shop, dropped) == [2]
    await shop.approve(waiting)
    await prune_after(shop, 182)
    assert await counts(shop, dropped) == [3]
