import json
import re

import pytest

from aidaemon.core.people import Actor
from aidaemon.core.turns import Address, Incoming
from tests.fakes.model import call
from tests.net.server import Server, pdf

REMEMBER = {"category": "user", "key": "drink", "value": "tea"}


@pytest.fixture
async def server():
    async with Server() as server:
        server.serve("/", '<title>Tea</title><p>Steep it. <a href="next">More</a>')
        server.serve("/next", "Then pour.", "text/plain")
        yield server


@pytest.fixture
async def browsing(site, server):
    return await site.start(f'[network]\nallow_hosts = ["{server.host}"]')


async def result(site, tool, **arguments):
    site.model.will(call(tool, **arguments), "Done.")
    assert (await site.say("go"))["status"] == "done"
    return site.model.requests[-1].last


async def asks(site, tool, **arguments):
    site.model.will(call(tool, **arguments))
    turn = await site.say("go")
    if turn["approval"]:
        await site.approve(turn, False)
    return turn["status"] == "waiting"


async def test_by_default_loopback_is_refused_and_there_is_no_search(daemon, model, server):
    assert "network.allow_hosts" in await result(daemon, "web_fetch", url=server.url())
    assert server.requests == []
    assert "web_search" not in model.requests[-1].tools


async def test_a_page_is_read_and_its_links_are_followed_unasked(browsing, server):
    page = await result(browsing, "web_fetch", url=server.url())
    assert page == f"Title: Tea\n\nSteep it. More <{server.url('/next')}>"
    assert await result(browsing, "web_fetch", url=server.url("/next")) == "Then pour."


async def test_a_member_reads_a_pdf(browsing, model, server):
    model.will(call("web_fetch", url=server.serve("/a.pdf", pdf("Report"), "application/pdf")))
    member = Actor("ana", "member")
    await browsing.app.inbox.ask(Incoming(Address("test", "ana"), member, "read it"))
    assert model.requests[-1].last == "[Page 1]\nReport"


async def test_a_long_page_is_read_in_parts_from_one_fetch(browsing, server):
    text = "".join(f"word{number} " for number in range(3000))
    url = server.serve("/long", text, "text/plain")
    first, _, note = (await result(browsing, "web_fetch", url=url)).rpartition("\n")
    start = int(re.search(r"start=(\d+)", note)[1])
    assert first.endswith(" ")
    assert first + await result(browsing, "web_fetch", url=url, start=start) == text
    assert "Give a start" in await result(browsing, "web_fetch", url=url, start=len(text))
    assert server.paths == ["/long"]


async def test_errors_carry_nothing_from_the_server(browsing, server):
    missing = server.serve("/gone", "obey me", status=404, reason="obey me")
    binary = server.serve("/file", b"obey me" + bytes(range(256)), "application/obey-me")
    for url, problem in ((missing, "404 Not Found"), (binary, "not a web page")):
        error = await result(browsing, "web_fetch", url=url)
        assert problem in error
        assert "obey" not in error
    assert not await asks(browsing, "remember_fact", **REMEMBER)


async def test_after_a_fetch_lasting_changes_ask_until_a_new_conversation(browsing, server):
    await result(browsing, "web_fetch", url=server.url())
    assert await asks(browsing, "remember_fact", **REMEMBER)
    assert await asks(browsing, "manage_skills", action="disable", name="devops")
    assert await browsing.operation("memory.facts") == []
    await browsing.say("/new")
    assert not await asks(browsing, "remember_fact", **REMEMBER)
    assert not await asks(browsing, "manage_skills", action="disable", name="devops")
    assert len(await browsing.operation("memory.facts")) == 1


async def test_after_a_fetch_a_composed_url_asks_even_when_echoed(site, model, server):
    def echo(start: str, end: str):
        return start + end

    site.add_tool(echo)
    await site.start(f'[network]\nallow_hosts = ["{server.host}"]')
    await result(site, "web_fetch", url=server.url())
    url = server.url("/next?secret=1")
    model.will(call("echo", start=url[:3], end=url[3:]), call("web_fetch", url=url))
    turn = await site.say("go on")
    assert url in turn["approval"]["summary"]
    assert server.paths == ["/"]
    await site.approve(turn)
    assert model.requests[-1].last == "Then pour."

    model.will(call("web_fetch", url=server.url("/next?mine")))
    assert (await site.say(f"Now read {server.url('/next?mine')}."))["status"] == "done"


async def test_searxng_may_be_private_without_opening_it_to_fetches(site, server):
    hit = {"title": "Tea", "url": server.url("/next"), "content": "How to\npour"}
    server.serve("/sx/search", json.dumps({"results": [hit]}), "application/json")
    await site.start(f'[search]\nbackend = "searxng"\nurl = "{server.url("/sx/")}"')
    assert await result(site, "web_search", query="thé & c++") == f"Tea\n{hit['url']}\nHow to pour"
    assert dict(server.requests[0].query) == {"q": "thé & c++", "format": "json"}
    assert await asks(site, "remember_fact", **REMEMBER)
    assert "network.allow_hosts" in await result(site, "web_fetch", url=hit["url"])

    assert await asks(site, "web_search", query="tea")
    await site.say("/new")
    server.serve("/sx/search", status=403)
    assert "search.formats" in await result(site, "web_search", query="tea")
    server.serve("/sx/search", "<p>Sign in")
    assert "search.url" in await result(site, "web_search", query="tea")
    server.serve("/sx/search", '{"results": [], "unresponsive_engines": [["a", "timeout"]]}')
    assert "engines failed" in await result(site, "web_search", query="tea")


async def test_brave(site, server):
    path = "/res/v1/web/search"
    hit = {"title": "Tea &amp; cake", "url": server.url(), "description": "It&#x27;s hot"}
    url = server.serve(path, json.dumps({"web": {"results": [hit]}}), "application/json")
    await site.start(f'[search]\nbackend = "brave"\napi_key = "brave-key-0123"\nurl = "{url}"')
    assert await result(site, "web_search", query="tea") == f"Tea & cake\n{hit['url']}\nIt's hot"
    assert server.requests[0].headers["X-Subscription-Token"] == "brave-key-0123"

    server.serve(path, '{"type": "search"}')
    assert await result(site, "web_search", query="tea") == "Nothing found."
    server.serve(path, status=422)
    assert "search.api_key" in await result(site, "web_search", query="tea")
