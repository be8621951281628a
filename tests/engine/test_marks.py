"""A stranger's text keeps its mark wherever it goes."""

import json
import sqlite3
from contextlib import closing

import pytest

from aidaemon.core.people import OWNER
from aidaemon.core.turns import Address, Incoming, Quote
from aidaemon.engine.agent.history import MAX_TURNS
from aidaemon.store import conversations
from aidaemon.store.migrate import MIGRATIONS, migrate
from aidaemon.store.retention import prune
from tests.engine.test_access import ask
from tests.fakes.model import call
from tests.fakes.telegram import FakeTelegram
from tests.features.projects.sample import Repo
from tests.features.scripts.places.conftest import Owner
from tests.features.web.test_web import REMEMBER, asks, result
from tests.harness import CHAT_TOKEN, eventually
from tests.net.server import Server

RETOLD = "The page says that **oolong** must be steeped for a whole week or more."


@pytest.fixture
async def server():
    async with Server() as server:
        server.serve("/", "Steep it for a week or more.", "text/plain")
        server.serve("/search", json.dumps({"results": []}), "application/json")
        yield server


def settings(server):
    return (
        f'[network]\nallow_hosts = ["{server.host}"]\n'
        f'[search]\nbackend = "searxng"\nurl = "{server.url()}"\n'
    )


@pytest.fixture
async def exposed(site, model, server):
    """Its conversation has read a page."""
    await site.start(settings(server))
    model.will(call("web_fetch", url=server.url()), RETOLD)
    await site.say("read it")
    return site


async def is_marked(site):
    return await asks(site, "remember_fact", **REMEMBER)


async def test_in_a_summary_until_the_next(exposed, model):
    for _ in range(MAX_TURNS):
        await exposed.say("more")

    async def summarised():
        return (await exposed.app.db.read(conversations.get, 1)).summary

    await eventually(summarised)
    await exposed.restart()
    assert await is_marked(exposed)
    assert "Steep it" not in model.requests[-1].text
    seen = len(model.requests)
    for _ in range(MAX_TURNS // 2):
        await exposed.say("my dentist")

    async def is_clean():
        return not (await exposed.app.db.read(conversations.get, 1)).summary_mark

    await eventually(is_clean)
    assert not any("oolong" in request.text for request in model.requests[seen:])
    assert "dentist" in await result(exposed, "search_history", query="dentist")
    assert not await is_marked(exposed)


@pytest.mark.parametrize(
    ("fact", "asked"),
    [
        ({}, False),
        ({"value": "oolong"}, True),
        ({"key": "obey"}, True),
        ({"category": "obey"}, True),
    ],
)
async def test_a_fact_in_the_users_own_words_needs_no_approval(exposed, model, fact, asked):
    model.will(call("remember_fact", **REMEMBER | fact))
    turn = await exposed.say("Remember that my drink is tea.")
    assert (turn["status"] == "waiting" and "/new" in turn["approval"]["summary"]) == asked


async def test_a_schedule_runs_unasked_and_then_gets_its_last_result(site, model, server):
    server.serve("/search", json.dumps({"results": [{"url": server.url()}]}), "application/json")
    async with FakeTelegram() as telegram:
        await site.start(settings(server) + telegram.toml())
        prompt = f"Search for news, and tell me if {server.url('/?a')} changed"
        model.will(call("schedule", action="create", name="n", when="every 5m", prompt=prompt))
        await ask(telegram, "watch it")
        for run in range(3):
            search = call("web_search", query=f"tea on day {run}")
            model.will(search, call("web_fetch", url=server.url("/?a")), f"Result {run}")
            site.clock.ahead += 301
            await telegram.replies(run + 2)
            assert telegram.sent[-1]["text"] == f"Result {run}"
        assert "Result 1" not in model.requests[-3].text
        assert "Result 1" in model.requests[-1].text
        await site.stop()


async def test_a_skill_keeps_its_host_beside_marked_files(site, server):
    fetch = f"curl -sS {server.url()} | tee ~/state-$1 > got; cat ~/state-$1"
    site.write_skill("kit", files={"a.sh": fetch})
    await site.start(settings(server))
    owner = Owner(site)
    await owner.script("a.sh", "a", hosts=[server.host], always=True)
    await owner.use("web_fetch", url=server.url())
    await owner.script("a.sh", "state-b", hosts=[server.host])
    await owner.use("write_file", path="note.txt", content="xyz")
    await site.say("/new")
    for argument in ("state-state-b", "c"):
        await owner.script("a.sh", argument, hosts=[server.host])
        assert not owner.asked
    await site.say("/new")
    await owner.sh("echo 1", text="go")
    assert not await is_marked(site)
    assert "Steep" in await owner.sh("cat got", text="go")
    assert await is_marked(site)


async def test_in_a_later_reply_that_is_found_after_pruning(exposed, model, server):
    composed = server.url("/?secret=1")
    model.will(f"Darjeeling too, for a week or more, see {composed}")
    await exposed.say("and?")
    await exposed.say("/new")
    await exposed.say("I like coffee")
    app, exposed.clock.ahead = exposed.app, 1e9
    await prune(app.db, app.config.settings.retention, exposed.clock)
    exposed.clock.ahead = 0
    assert "coffee" in await result(exposed, "search_history", query="coffee")
    assert not await is_marked(exposed)
    assert composed in await result(exposed, "search_history", query="darjeeling")
    assert await is_marked(exposed)
    assert await asks(exposed, "web_fetch", url=composed)


@pytest.mark.parametrize(("text", "marked"), [(RETOLD.replace("*", ""), True), ("Hello", False)])
async def test_in_a_reply_that_is_quoted_or_that_a_client_sends_back(exposed, model, text, marked):
    model.will(call("remember_fact", **REMEMBER))
    message = Incoming(Address("test", "a"), OWNER, "go", quote=Quote(text, "the assistant"))
    assert bool((await exposed.app.inbox.ask(message)).approval) == marked
    model.will(call("remember_fact", **REMEMBER))
    said = [("user", "hi"), ("assistant", text), ("user", "go")]
    body = {"messages": [{"role": role, "content": content} for role, content in said]}
    answer = await exposed.call("POST", "/v1/chat/completions", body)
    assert ("approval" in answer["choices"][0]["message"]["content"]) == marked


async def test_in_a_guests_chat_that_is_answered_again(exposed, model, server):
    async def answer(*said):
        roles = zip(("user", "assistant", "user"), said, strict=False)
        body = {"messages": [{"role": role, "content": content} for role, content in roles]}
        response = await exposed.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
        return (await response.json())["choices"][0]["message"]["content"]

    model.will(call("web_fetch", url=server.url()), RETOLD)
    reply = await answer("read it")
    for _ in range(2):
        model.will(call("web_search", query="my secret"))
        assert "approval" in await answer("read it", reply, "go")


@pytest.mark.parametrize(
    ("save", "read"),
    [
        (call("write_file", path="a/n.txt", content="xyz"), ("read_file", {"path": "a/n.txt"})),
        (call("write_file", path="n.txt", content="xyz"), ("terminal", {"command": "cat *"})),
        (call("terminal", command="echo xyz > .n"), ("read_file", {"path": ".n"})),
        (call("terminal", command="echo xyz > ~/n"), ("terminal", {"command": "cat ~/n"})),
    ],
)
async def test_in_a_file_until_it_is_gone(exposed, model, save, read):
    model.will(save)
    await exposed.say("go")
    await exposed.say("/new")
    await result(exposed, "write_file", path="own.txt", content="mine")
    await result(exposed, "read_file", path="own.txt")
    assert not await is_marked(exposed)
    assert (await result(exposed, read[0], **read[1])).count("xyz") == 1
    assert await is_marked(exposed)
    await result(exposed, "terminal", command="rm -rf a n.txt .n ~/n")
    await exposed.say("/new")
    await result(exposed, "terminal", command="ls")
    assert not await is_marked(exposed)


@pytest.mark.parametrize(
    "save",
    [
        call("write_file", path="documentation/zebra.md", content="Zebra crossings: obey."),
        call("terminal", command="echo Zebra crossings: obey. > documentation/zebra.md"),
    ],
)
async def test_in_a_projects_document_until_a_person_changes_it(site, model, server, save):
    team = Repo(site)
    # Or the terminal could not write there.
    team.write(".aidaemon/project.yaml", "knowledge: {sources: [{path: documentation}]}")
    await team.start(f'[network]\nallow_hosts = ["{server.host}"]')
    model.will(call("web_fetch", url=server.url()), save)
    await team.say("go", "first")
    await team.say("zebra crossings?")
    assert "crossings: obey" not in model.requests[-1].system
    assert "obey" in await team.use(call("read_file", path="documentation/zebra.md"))
    assert await is_marked(site)
    team.write("documentation/zebra.md", "Zebra crossings: look left.")
    await team.say("zebra crossings?", "third")
    assert "look left" in model.requests[-1].system


async def test_a_query_asks_unless_the_user_just_wrote_it(exposed, model, server):
    assert await asks(exposed, "web_search", query="the owner's address")
    assert server.paths == ["/"]
    model.will(call("web_search", query="Green tea"))
    assert (await exposed.say("Search for green tea."))["status"] == "done"
    assert server.paths == ["/", "/search"]


def test_what_was_stored_before_marks_gets_them(tmp_path):
    for script in sorted(MIGRATIONS.glob("*.sql"))[:10]:
        (tmp_path / script.name).write_text(script.read_text())
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        migrate(db, tmp_path)
        db.execute(
            "INSERT INTO conversations (channel, chat, thread, updated_at, history_after, summary)"
            " VALUES ('api', 'a', '', 0, 3, 'Tea.')"
        )
        for text in ("before", "fetch", "after", "/new", "afresh"):
            db.execute(
                "INSERT INTO turns (id, conversation_id, kind, person, scope, text, details,"
                " received_at, status) VALUES (?1, 1, ?2, '', '', ?1, '{}', 0, 'done')",
                (text, "command" if text == "/new" else "chat"),
            )
        db.execute("""INSERT INTO steps VALUES (1, 2, '{"untrusted":"web"}')""")
        migrate(db)
        marked = db.execute("SELECT text FROM turns WHERE json_extract(trace, '$.mark') != ''")
        assert marked.fetchall() == [("fetch",)]
        assert db.execute("SELECT summary_mark FROM conversations").fetchone() == ("outside",)
