import asyncio
import base64
import gzip
import html
import json
import ssl
import sys
import zlib
from dataclasses import replace
from urllib.parse import parse_qs, quote, quote_plus

import aiohttp
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from aidaemon.core.errors import InvalidInput
from aidaemon.net.proxy.authority import Authority
from aidaemon.net.proxy.exchange import MAX_SWAPPED_UPLOAD, SMALL_BODY
from aidaemon.net.proxy.replacer import Replacer
from aidaemon.net.proxy.server import Proxy
from tests.net.passages import HOLDER, KEY, VALUE

BEARER = ("-H", f"Authorization: Bearer {HOLDER}")
both_schemes = pytest.mark.parametrize("scheme", ["http", "https"])


@pytest.fixture
async def job(world):
    return await world.job("api.test", "other.test", secrets=(KEY,))


@pytest.mark.parametrize("scheme, flag", [("http", "-i"), ("http", "-ip"), ("https", "-i")])
async def test_the_server_gets_the_secret_and_the_job_never_does(world, job, scheme, flag):
    url = await world.site(scheme)
    body = json.dumps({"key": HOLDER})
    kind = ("-H", "Content-Type: application/json")
    said = await job.curl(flag, *BEARER, *kind, "-d", body, f"{url}/bot{HOLDER}/x?key={HOLDER}")
    [seen] = world.seen
    assert seen.headers["Authorization"] == f"Bearer {VALUE}"
    assert seen.target.startswith("/botsk-real/%22va+lue%26=1/x?")
    assert seen.query["key"] == json.loads(seen.body)["key"] == VALUE
    assert "Proxy-Authorization" not in seen.headers
    assert "sk-real" not in said
    assert said.count(HOLDER) == 5
    assert said.endswith(body)
    assert (job.passage.withheld, job.passage.unswapped) == ([], [])


@both_schemes
async def test_basic_credentials_and_forms(world, job, scheme):
    said = await job.curl("-u", f"me:{HOLDER}", "-d", f"a=1&key={HOLDER}", await world.site(scheme))
    [seen] = world.seen
    token = base64.b64encode(f"me:{VALUE}".encode()).decode()
    assert seen.headers["Authorization"] == f"Basic {token}"
    assert parse_qs(seen.body.decode()) == {"a": ["1"], "key": [VALUE]}
    assert token not in said
    assert base64.b64encode(f"me:{HOLDER}".encode()).decode() in said


@both_schemes
async def test_a_placeholder_sent_to_another_host_stays_one(world, job, scheme):
    url = await world.site(scheme, "other.test")
    await job.curl(*BEARER, "-d", HOLDER, f"{url}/?key={HOLDER}")
    [seen] = world.seen
    assert seen.headers["Authorization"] == f"Bearer {HOLDER}"
    assert seen.query["key"] == seen.body.decode() == HOLDER
    host = url.partition("//")[2]
    assert job.passage.unswapped == [host]
    assert job.passage.withheld == ([("API_KEY", host)] if scheme == "http" else [])


@pytest.fixture
async def client(job):
    async with aiohttp.ClientSession(
        proxy=job.url, connector=aiohttp.TCPConnector(ssl=job.context)
    ) as session:
        yield session


async def test_each_secret_goes_only_to_its_own_host_and_port(world):
    url, second = await world.site("https"), await world.site()
    other = replace(KEY, name="OTHER", placeholder="OTHER_HOLDER", hosts=("other.test",))
    host = url.partition("//")[2]
    job = await world.job("*", secrets=(replace(KEY, hosts=(host,)), other))
    await job.curl(*BEARER, "-H", "X-Other: OTHER_HOLDER", url)
    assert job.passage.withheld == [("OTHER", host)]
    await job.curl(*BEARER, second)
    assert [s.headers["Authorization"][7:] for s in world.seen] == [VALUE, HOLDER]
    assert world.seen[0].headers["X-Other"] == "OTHER_HOLDER"


@both_schemes
async def test_a_redirect_carries_no_secret_to_another_host(world, job, scheme):
    other = await world.site(scheme, "other.test")

    async def redirect(request):
        return web.Response(status=307, headers={"Location": f"{other}/?{request.query_string}"})

    world.handlers["/go"] = redirect
    await job.curl("-L", f"{await world.site(scheme)}/go?key={HOLDER}")
    assert world.seen[0].query["key"] == HOLDER


@both_schemes
@pytest.mark.parametrize(
    "fronting", [("-H", "Host: other.test"), ("-p", "--request-target", "http://other.test/")]
)
async def test_nothing_is_swapped_for_another_site_on_the_server(world, job, scheme, fronting):
    await job.curl(*BEARER, *fronting, await world.site(scheme))
    assert world.seen[0].headers["Authorization"] == f"Bearer {HOLDER}"
    assert [name for name, _ in job.passage.withheld] == ["API_KEY"]


async def test_only_hosts_with_a_secret_are_decrypted(world, job):
    trusting_servers_only = ("--cacert", str(world.ca_file))
    other = await job.curl(*trusting_servers_only, await world.site("https", "other.test"))
    assert "Host: other.test" in other
    assert "certificate" in await job.curl(*trusting_servers_only, await world.site("https"))


@pytest.mark.parametrize("fault", ["name", "issuer"])
async def test_the_real_server_must_prove_itself(world, job, fault):
    if fault == "issuer":
        world.authority = Authority()
    url = await world.site("https", "other.test" if fault == "name" else "api.test")
    said = await job.curl(*BEARER, url.replace("other", "api"))
    assert "has a certificate that is expired, untrusted or for another name" in said
    assert world.seen == []


@both_schemes
@pytest.mark.parametrize("host", ["api.test", "127.0.0.1"])
async def test_urllib(world, scheme, host):
    job = await world.job(host, secrets=(replace(KEY, hosts=(host,)),))
    program = f"""if True:
        import ssl, sys, urllib.request as r
        context = ssl.create_default_context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        print(r.urlopen(sys.argv[1], b"key={HOLDER}", context=context).read().decode())"""
    said = await job.run(sys.executable, "-I", "-c", program, await world.site(scheme, host))
    assert said.endswith(f"key={HOLDER}\n")
    assert parse_qs(world.seen[0].body.decode()) == {"key": [VALUE]}


@both_schemes
async def test_git(world, job, scheme, tmp_path):
    await job.run("git", "init", "-q", "-b", "main", "origin")
    author = ("-c", "user.name=x", "-c", "user.email=x@api.test")
    await job.run("git", "-C", "origin", *author, "commit", "--allow-empty", "-m", "the first")
    await job.run("git", "-C", "origin", "update-server-info")
    expected = "Basic " + base64.b64encode(f"me:{VALUE}".encode()).decode()

    async def serve(request):
        if request.headers.get("Authorization") != expected:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        return web.Response(body=files[request.path])

    root = tmp_path / "home/origin/.git"
    files = {f"/{f.relative_to(root)}": f.read_bytes() for f in root.rglob("*") if f.is_file()}
    world.handlers |= dict.fromkeys(files, serve)
    url = (await world.site(scheme)).replace("//", f"//me:{HOLDER}@")
    assert await job.run("git", "clone", "-q", url, "copy") == ""
    assert await job.run("git", "-C", "copy", "log", "--format=%s") == "the first\n"


@both_schemes
async def test_connections_are_kept_and_head_has_no_body(world, client, scheme):
    url = await world.site(scheme)
    for method in ("GET", "HEAD", "POST", "GET"):
        async with client.request(method, url, headers={"Authorization": HOLDER}) as answer:
            assert answer.headers["X-Echo"] == HOLDER
            assert answer.content_length
            assert bool(await answer.read()) == (method != "HEAD")
    assert len({seen.peer for seen in world.seen}) == 1


@pytest.mark.parametrize("size", [10, SMALL_BODY + 200_000])
@pytest.mark.parametrize("chunked", [None, True])
async def test_uploads(world, client, size, chunked):
    body = f"{HOLDER}{'x' * size}{HOLDER}"
    url = await world.site("https")
    async with client.post(url, data=body, chunked=chunked, expect100=True) as answer:
        assert (await answer.text()).endswith(body)
    assert world.seen[0].body.decode() == body.replace(HOLDER, VALUE)
    assert ("Content-Length" in world.seen[0].headers) == (not chunked)


async def test_a_huge_upload_keeps_its_length_and_is_swapped_at_the_start(world, job, tmp_path):
    filler = b"x" * (MAX_SWAPPED_UPLOAD + SMALL_BODY)
    (tmp_path / "big").write_bytes(HOLDER.encode() + filler + HOLDER.encode())
    await job.curl("-T", str(tmp_path / "big"), "-o", "echo", await world.site())
    assert world.seen[0].body == VALUE.encode() + filler + HOLDER.encode()
    assert int(world.seen[0].headers["Content-Length"]) == len(world.seen[0].body)


async def test_an_answer_that_comes_before_the_upload_ends(world, job, tmp_path):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 No\r\nContent-Length: 7\r\n\r\ntoo big")
        await asyncio.Future()

    (tmp_path / "big").write_bytes(bytes(30_000_000))
    url = f"http://api.test:{await world.raw(refuse)}/"
    assert await job.curl("-T", str(tmp_path / "big"), url) == "too big"


async def test_events_come_at_once_and_a_secret_is_caught_across_pieces(world, client):
    go_on, left = asyncio.Event(), asyncio.Event()

    async def events(request):
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        await stream.write(f"data: keys\n\ndata: {VALUE[:5]}".encode())
        await go_on.wait()
        await stream.write(f"{VALUE[5:]}\n\n".encode())
        try:
            await asyncio.Future()
        finally:
            left.set()

    world.handlers["/"] = events
    async with client.get(await world.site("https")) as answer:
        assert await answer.content.readuntil(b"\n\n") == b"data: keys\n\n"
        go_on.set()
        assert await answer.content.readline() == f"data: {HOLDER}\n".encode()
    await left.wait()


@pytest.mark.parametrize(
    "encoding, pack",
    [
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:-9]) + gzip.compress(data[-9:])),
        ("deflate", zlib.compress),
        ("br", bytes),
    ],
)
async def test_a_server_that_compresses_unasked(world, job, encoding, pack):
    async def packed(request):
        assert request.headers["Accept-Encoding"] == "identity"
        body = pack(b"x" * 1_000_000 + VALUE.encode())
        return web.Response(body=body, headers={"Content-Encoding": encoding})

    world.handlers["/"] = packed
    said = await job.curl("--compressed", await world.site("https"))
    if encoding == "br":
        assert "can't be checked for secrets" in said
    else:
        assert said == "x" * 1_000_000 + HOLDER


@pytest.mark.parametrize(
    "answer, expected",
    [
        (f"HTTP/1.0 401 {VALUE}\r\n\r\n{VALUE}", f"401 {HOLDER}"),
        (f"{VALUE}\r\n\r\n", "sent a broken answer"),
        ("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 Done\r\n\r\n", "204 Done"),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n", "curl: (18)"),
        ("", "sent a broken answer, or none"),
    ],
)
async def test_odd_answers(world, job, answer, expected):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer.encode())

    said = await job.curl("-i", f"http://api.test:{await world.raw(serve)}/")
    assert expected in said
    assert "sk-real" not in said


async def test_a_value_that_no_header_can_hold(world):
    job = await world.job("api.test", secrets=(replace(KEY, value="sk-real\r\nX-More: 1"),))
    said = await job.curl(*BEARER, await world.site("https"))
    assert "no header can hold it" in said
    assert "sk-real" not in said
    assert world.seen == []


async def test_a_very_short_value_does_not_spoil_answers(world):
    job = await world.job("api.test", secrets=(replace(KEY, value="t"),))
    assert "Host: api.test" in await job.curl(await world.site())


@both_schemes
@pytest.mark.parametrize("host", ["api.test", "other.test"])
async def test_websockets(world, client, scheme, host):
    heard = []

    async def talk(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str(request.headers["Authorization"])
        async for message in socket:
            heard.append(json.loads(message.data)["key"])
            await socket.send_str(message.data)
        return socket

    world.handlers["/"] = talk
    url, headers = await world.site(scheme, host), {"Authorization": HOLDER}
    async with client.ws_connect(url, headers=headers, compress=15) as socket:
        assert await socket.receive_str() == HOLDER
        for size in (0, 200, 600_000):
            await socket.ping(b"there?")
            await socket.send_json(message := {"pad": "x" * size, "key": HOLDER})
            assert await socket.receive_json() == message
    assert socket.close_code == 1000
    assert heard == [VALUE if host == "api.test" else HOLDER] * 3


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("greeting", [b"", b"* OK ready\r\n"])
async def test_other_protocols_pass_unswapped(world, job, secure, greeting):
    async def serve(reader, writer):
        writer.write(greeting)
        writer.write((await reader.readline()).swapcase())

    port = await world.raw(serve, world.tls("api.test") if secure else None)
    _, reader, writer = await job.connect(f"api.test:{port}")
    if secure:
        await writer.start_tls(job.context, server_hostname="api.test")
    assert await reader.readexactly(len(greeting)) == greeting
    writer.write(line := f"LOGIN {HOLDER}\r\n".encode())
    assert await reader.read() == line.swapcase()


async def test_a_whole_https_url_sent_to_the_proxy(world, job):
    url = await world.site("https")
    reader, _ = await job.send(
        f"GET {url}?key={HOLDER} HTTP/1.1\r\nHost: {url[8:]}\r\n"
        f"Connection: close\r\n{job.credentials}\r\n"
    )
    assert f"/?key={HOLDER}".encode() in await reader.read()
    assert world.seen[0].query["key"] == VALUE


async def test_the_bundle_holds_every_root_and_no_key(world, tmp_path, monkeypatch):
    (tmp_path / "own.pem").write_bytes(world.authority.issue("api.test", b"password"))
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(world.ca_file))
    monkeypatch.setenv("CURL_CA_BUNDLE", str(tmp_path / "gone.pem"))
    proxy = Proxy([])
    bundle = await proxy.certificates(str(tmp_path / "own.pem"))
    assert b"KEY-" not in bundle
    context = ssl.create_default_context(cadata=bundle.decode())
    assert context.cert_store_stats() == {"x509": 4, "x509_ca": 3, "crl": 0}
    with pytest.raises(InvalidInput, match="no PEM certificate"):
        await proxy.certificates(str(tmp_path / "gone.pem"))


@given(st.lists(st.text("abc", max_size=6)))
def test_where_a_stream_is_cut_makes_no_difference(pieces):
    pairs = {b"ab": b"1", b"abab": b"2", b"bca": b"ab", b"aac": b""}
    replacer = Replacer(pairs)
    streamed = b"".join([*(replacer.feed(p.encode()) for p in pieces), replacer.whole(b"")])
    assert streamed == Replacer(pairs).whole("".join(pieces).encode())


@pytest.mark.parametrize(
    "spell",
    [
        *(str, quote, quote_plus, html.escape, json.dumps),
        lambda value: quote(quote(value, safe="+")),
        lambda value: json.dumps(json.dumps(value, ensure_ascii=False)),
        lambda value: json.dumps(value).replace("/", "\\/").replace("+", "\\u002B"),
        lambda value: quote_plus(value).replace("%2F", "%2f"),
    ],
)
def test_a_secret_is_found_however_it_is_escaped_or_cut(spell):
    value = "/a+b c\"'&<é😀\\\n%z"
    data, expected = spell(f"1{value}2").encode(), spell("1HOLDER2").encode()
    for cut in range(len(data)):
        replacer = Replacer({value.encode(): b"HOLDER"}, escaped=True)
        assert replacer.feed(data[:cut]) + replacer.whole(data[cut:]) == expected
