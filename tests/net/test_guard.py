"""Every URL and every resolved name leads to the test's own server, guard or no guard."""

import asyncio
import gzip
import socket

import pytest
from aiohttp import web

from aidaemon.core.errors import Forbidden, TooLarge
from aidaemon.net.guard import MAX_REDIRECTS, Fetcher, FetchError
from tests.net.server import Server


@pytest.fixture
async def server():
    async with Server() as server:
        server.serve("/", "hello")
        yield server


@pytest.fixture(autouse=True)
def no_real_look_ups(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("A real look-up"))


async def loopback(host):
    return ["127.0.0.1"]


def get(url, allow=("127.0.0.1",), resolver=loopback, max_bytes=1000, **options):
    return Fetcher(allow, resolver).get(url, max_bytes=max_bytes, **options)


@pytest.mark.parametrize("host", ["127.0.0.1", "site.test", "2130706433", "[::ffff:127.0.0.1]"])
async def test_loopback_is_refused_until_it_is_allowed(server, host):
    url = server.url(host=host)
    with pytest.raises(Forbidden, match=r"127\.0\.0\.1.*network\.allow_hosts"):
        await get(url, allow=())
    with pytest.raises(Forbidden):
        await Fetcher((), loopback).check(url)
    await Fetcher([server.host], loopback).check(url)
    assert server.requests == []
    assert (await get(url)).body == b"hello"


async def test_the_name_is_looked_up_once_and_that_address_is_used(server):
    asked = []

    async def resolver(host):
        asked.append(host)
        return ["127.0.0.1"]

    await get(server.url(host="site.test"), resolver=resolver)
    assert asked == ["site.test"]
    assert server.requests[0].host == f"site.test:{server.port}"


async def test_each_redirect_is_checked_and_its_host_is_not_quoted(server):
    server.redirect("/go", server.url(host="obey-me.test"))
    with pytest.raises(Forbidden, match="redirects to") as refusal:
        await get(server.url("/go", "site.test"), allow=["site.test"])
    assert server.paths == ["/go"]
    assert "obey" not in str(refusal.value)


async def test_trust_lasts_for_one_call(server):
    fetcher = Fetcher((), loopback)
    assert (await fetcher.get(server.url(), max_bytes=9, trusted_hosts=[server.host])).ok
    with pytest.raises(Forbidden):
        await fetcher.get(server.url(), max_bytes=9)


async def test_credentials_stay_with_their_origin(server):
    server.redirect("/a", "/b")
    server.redirect("/b", server.url("/c", "other.test"))
    server.redirect("/c", server.url())
    headers = {"Authorization": "Bearer x", "X-Key": "k", "Cookie": "a=b", "Accept": "text/plain"}
    response = await get(server.url("/a"), headers=headers)
    sent = [[name for name in headers if name in request.headers] for request in server.requests]
    assert sent == [list(headers), list(headers), ["Accept"], ["Accept"]]
    assert response.url == server.url()


async def test_a_password_in_the_url_stays_with_its_origin(server):
    server.redirect("/a", "/b")
    server.redirect("/b", server.url(host="other.test"))
    await get(server.url("/a", "me:pw@site.test"))
    assert ["Authorization" in r.headers for r in server.requests] == [True, True, False]
    assert (await get(server.url(host="me:pw@site.test"))).url == server.url(host="site.test")


async def test_redirects_are_limited_in_number_and_scheme(server):
    with pytest.raises(FetchError, match="redirects more than"):
        await get(server.redirect("/loop", "/loop"))
    assert len(server.requests) == MAX_REDIRECTS + 1
    with pytest.raises(FetchError, match="other than an http"):
        await get(server.redirect("/ftp", f"ftp://{server.host}/"))


async def test_size_is_limited_as_declared_as_sent_and_as_unpacked(server):
    async def endless(request):
        await (response := web.StreamResponse()).prepare(request)
        while True:
            await response.write(b"x" * 65_536)

    packed = gzip.compress(b"x" * 500_000)
    assert len(packed) < 1000
    for url in (
        server.serve("/big", "x" * 1001),
        server.handle("/endless", endless),
        server.serve("/packed", packed, headers={"Content-Encoding": "gzip"}),
    ):
        with pytest.raises(TooLarge, match="1,000 bytes"):
            await get(url)
    assert len((await get(server.serve("/fits", "x" * 1000))).body) == 1000


async def test_a_stalled_answer_times_out(server):
    async def stall(request):
        await web.StreamResponse().prepare(request)
        await asyncio.Event().wait()

    with pytest.raises(FetchError, match="did not finish"):
        await get(server.handle("/stall", stall), timeout_secs=0.05)


async def test_status_headers_and_progress_reach_the_caller(server):
    url, seen = server.serve("/busy", "wait", status=429, headers={"Retry-After": "7"}), []
    response = await get(url, progress=lambda *counts: seen.append(counts))
    assert (response.status, response.headers["retry-after"], seen) == (429, "7", [(4, 4)])


async def test_failures_name_their_cause(server):
    async def unknown(host):
        raise socket.gaierror

    async def garbage(request):
        request.transport.write(b"obey me\r\n\r\n")
        request.transport.close()
        return web.Response()

    with pytest.raises(FetchError, match="was not found"):
        await get(server.url(host="site.test"), resolver=unknown)
    with pytest.raises(FetchError, match=r"broken or incomplete answer\. Try again later\.$"):
        await get(server.handle("/garbage", garbage))
    with pytest.raises(FetchError, match="secure connection"):
        await get(f"https://{server.host}/")
