"""On a machine that has to use a proxy itself, and that can't look outside names up."""

import asyncio
import base64
from dataclasses import replace

import pytest

from tests.net.passages import HOLDER, KEY, VALUE

TOKEN = base64.b64encode(b"me:p@ss").decode()
HOST = "api.example"
SECRETS = (replace(KEY, hosts=(HOST,)),)


async def pipe(reader, writer):
    while data := await reader.read(65_536):
        writer.write(data)
    writer.close()


async def join(reader, writer, port):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))


class Office:
    """Tunnels to loopback, and answers other requests with an error page that quotes them."""

    def __init__(self):
        self.asked = []

    async def http(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        self.asked.append(f"{method} {target}")
        if f"Proxy-Authorization: Basic {TOKEN}".encode() not in head:
            writer.write(b"HTTP/1.1 407 Who?\r\n\r\n")
        elif method == "CONNECT":
            writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
            await join(reader, writer, int(target.rpartition(":")[2]))
        else:
            writer.write(b"HTTP/1.0 503 Sorry\r\n\r\n" + head)

    async def socks(self, reader, writer):
        assert await reader.readexactly(4) == b"\5\2\0\2"
        writer.write(b"\5\2")
        assert await reader.readexactly(9) == b"\1\2me\4p@ss"
        writer.write(b"\1\0")
        host = await reader.readexactly((await reader.readexactly(5))[4])
        port = int.from_bytes(await reader.readexactly(2))
        self.asked.append(f"CONNECT {host.decode()}:{port}")
        writer.write(b"\5\0\0\1" + bytes(6))
        await join(reader, writer, port)


@pytest.fixture
def office():
    return Office()


@pytest.fixture
async def office_url(world, office):
    return f"http://me:p%40ss@127.0.0.1:{await world.raw(office.http)}"


@pytest.mark.parametrize(
    "variable, scheme", [("https_proxy", "http"), ("HTTPS_PROXY", "https"), ("all_proxy", "socks5")]
)
async def test_tunnels_are_chained(world, office, monkeypatch, variable, scheme):
    handler = office.socks if scheme == "socks5" else office.http
    port = await world.raw(handler, world.tls("proxy.test") if scheme == "https" else None)
    monkeypatch.setenv(variable, f"{scheme}://me:p%40ss@proxy.test:{port}")
    job, url = await world.job(HOST, allow=(), secrets=SECRETS), await world.site("https", HOST)
    assert f"X-Key: {HOLDER}" in await job.curl("-H", f"X-Key: {HOLDER}", url)
    assert world.seen[0].headers["X-Key"] == VALUE
    assert office.asked == [f"CONNECT {url[8:]}"]


@pytest.mark.parametrize("flag", ["-i", "-ip"])
async def test_plain_http_is_forwarded_and_the_password_hidden(world, office, office_url, flag):
    job = await world.job(HOST, upstream=office_url)
    said = await job.curl(flag, f"http://{HOST}/x?y")
    assert office.asked == [f"GET http://{HOST}/x?y"]
    assert "503 Sorry" in said and "Proxy-Authorization: Basic hidden" in said


async def test_a_tunnel_to_port_80_cannot_name_another_host(world, office, office_url):
    job = await world.job(HOST, upstream=office_url)
    said = await job.curl("-p", "--request-target", "http://other.example/", f"http://{HOST}/")
    assert "must name a path" in said
    assert office.asked == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "nas", "nas.local", "inside.test"])
async def test_local_places_are_still_refused(world, office, office_url, host):
    job = await world.job("*", allow=(), upstream=office_url)
    port = (await world.site()).rpartition(":")[2]
    assert "network.allow_hosts" in (await job.connect(f"{host}:{port}"))[0]
    assert office.asked == []


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_wrong_password_is_not_taken_for_the_job_s(world, office_url, scheme):
    job = await world.job(HOST, upstream=office_url.replace("p%40ss", "wrong"))
    said = await job.curl("-i", f"{scheme}://{HOST}/")
    assert said.count("502 aidaemon") == 1 and "wants a valid password" in said


@pytest.mark.parametrize("no_proxy", ["a.invalid, .example", "example", f"{HOST}:80", "*"])
async def test_no_proxy(world, office, office_url, monkeypatch, no_proxy):
    monkeypatch.setenv("http_proxy", office_url)
    monkeypatch.setenv("no_proxy", no_proxy)
    assert "was not found" in await (await world.job(HOST)).curl(f"http://{HOST}/")
    assert office.asked == []


async def test_this_machine_is_reached_without_the_proxy(world, office, office_url, monkeypatch):
    monkeypatch.setenv("http_proxy", office_url)
    assert "Host: api.test" in await (await world.job("api.test")).curl(await world.site())
    assert office.asked == []


async def test_a_bad_setting_is_reported_without_its_password(world):
    job = await world.job(HOST, upstream="ftp://me:hunter2@proxy.test")
    said = await job.curl(f"http://{HOST}/")
    assert "proxy setting is not" in said and "hunter2" not in said
