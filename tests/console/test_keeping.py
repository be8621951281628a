"""Facts, schedules, the overview and sign-ins."""

import pytest
from aiohttp import ClientSession, DummyCookieJar, web
from aiohttp.test_utils import TestServer as LocalServer
from playwright.async_api import expect

from aidaemon.core.channels import Outgoing, Undeliverable
from aidaemon.core.turns import Address
from aidaemon.store import conversations, outbox
from tests.console.driving import act, fill, press, send, shows, sign_in, visit
from tests.harness import eventually

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="session")]


async def test_facts_and_schedules_are_made_edited_and_deleted(site, tab):
    await sign_in(await site.start(), tab, "facts")
    await shows(tab, "Nothing is remembered yet")
    await press(tab, "New fact")
    await fill(tab, key="city", value="Lyon")
    await act(tab, "Save", "Saved city")
    await press(tab, "Edit city")
    await fill(tab, value=" ")
    await press(tab, "Save")
    await expect(tab.get_by_role("alert")).to_contain_text("needs")
    await press(tab, "Cancel")
    await press(tab, "Edit city")
    await expect(tab.get_by_role("textbox", name="Value")).to_have_value("Lyon")
    await expect(tab.get_by_role("alert")).to_have_count(0)
    await fill(tab, value="Nice")
    await act(tab, "Save", "Saved city")
    assert [fact["value"] for fact in await site.operation("memory.facts")] == ["Nice"]
    await act(tab, "Delete city", "Erased from facts", confirm=True)

    await tab.set_viewport_size({"width": 1280, "height": 600})
    await visit(site, tab, "schedules")
    await press(tab, "New schedule")
    await fill(tab, name="brief", when="whenever", content="Sum up the news")
    await press(tab, "Save")
    await expect(tab.get_by_role("alert")).to_contain_text("whenever")
    await expect(tab.get_by_role("button", name="Save")).to_be_in_viewport(ratio=1)
    await fill(tab, when="0 8 * * *")
    await act(tab, "Save", "Saved brief")
    await press(tab, "Edit brief")
    await fill(tab, when="0 9 * * *")
    await act(tab, "Save", "Saved brief")
    await act(tab, "Pause brief", "Paused")
    (row,) = await site.operation("schedules.list")
    assert (row["when"], row["prompt"], row["status"]) == ("0 9 * * *", "Sum up the news", "paused")
    await act(tab, "Delete brief", "Deleted", confirm=True)
    assert await site.operation("schedules.list") == await site.operation("memory.facts") == []


class Pager:
    """A channel that refuses its first message."""

    name = "pager"

    def __init__(self):
        self.tries = 0

    def is_reachable(self, address):
        return True

    def split(self, outgoing):
        return [{"text": outgoing.text}]

    async def send(self, address, chunk):
        self.tries += 1
        if self.tries <= 2:
            raise Undeliverable("the pager is off")


async def test_the_overview_charts_the_cost_and_retries_a_delivery(site, tab):
    await site.start("[prices.big]\ninput = 2000\noutput = 10000")
    await site.say("hello")
    site.app.delivery.add_channel(pager := Pager())
    # `post` queues only for the channels that the config names.
    ann, now = Address("pager", "ann"), site.clock()
    conversation = await site.app.db.write(conversations.ensure, ann, now)
    await site.app.db.write(outbox.add, conversation, Outgoing("for Ann alone"), now)
    site.app.delivery.wake(ann)
    await sign_in(site, tab, "")
    await expect(tab.locator("figcaption")).to_have_text(["Messages1", "Tokens110", "Cost0.30"])
    await shows(tab, "The pager is off")
    assert "Ann alone" not in await tab.content()
    await act(tab, "Retry", "sent again")
    await eventually(lambda: pager.tries == 2)
    await act(tab, "Dismiss", "Dismissed", confirm=True)
    assert await site.app.db.read(outbox.count_waiting) == 0
    assert (await site.app.db.read(outbox.failures, 0))[0] == 0


async def test_another_port_gets_no_cookie_and_a_plain_address_still_works(site, tab):
    async def other(request):
        received.append(dict(request.headers))
        return web.Response(text="Another program", content_type="text/html")

    app, received = web.Application(), []
    app.router.add_get("/{rest:.*}", other)
    await sign_in(await site.start(), tab, "facts")
    async with LocalServer(app) as neighbour:
        for path in ("/", "/console/", "/console/facts"):
            async with tab.expect_navigation():
                await tab.evaluate("url => location.assign(url)", str(neighbour.make_url(path)))
            assert await tab.evaluate("[document.cookie, localStorage.length]") == ["", 0]
    assert received and not [seen for seen in received if "Cookie" in seen]
    assert site.console not in str(received)
    await tab.goto(f"{site.url}/console/facts?q=tea", wait_until="commit")
    await expect(tab.get_by_role("searchbox")).to_have_value("tea")


async def test_it_works_under_a_proxys_prefix_until_signed_out(site, tab):
    async def forward(request):
        url = site.url + request.path_qs.removeprefix("/bot")
        sent = {"headers": request.headers, "data": await request.read() or None}
        async with client.request(request.method, url, allow_redirects=False, **sent) as answer:
            response = web.StreamResponse(status=answer.status, headers=answer.headers)
            await response.prepare(request)
            async for data in answer.content.iter_any():
                await response.write(data)
            return response

    app = web.Application()
    app.router.add_route("*", "/bot/{rest:.*}", forward)
    async with ClientSession(cookie_jar=DummyCookieJar()) as client, LocalServer(app) as proxy:
        public = f'[http]\npublic_url = "{proxy.make_url("/bot")}"'
        site.config_file.write_text(site.config_file.read_text().replace("[http]", public))
        await tab.goto(await (await site.start()).operation("signins.link"))
        await press(tab, "Sign in")
        await send(tab, "hello")
        await expect(tab.locator(".reply .prose")).to_have_text("ok")
        await tab.get_by_role("link", name="Sign-ins").click()
        assert tab.url.startswith(str(proxy.make_url("/bot/console/s-")))
        await act(tab, "Sign out", "signed out")
        await shows(tab, "aidaemon console")
