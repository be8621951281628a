"""Programs that ignore proxy settings."""

import asyncio
import shutil
import socket
import struct

import pytest

from aidaemon.net.proxy.names import MAX_NAMES
from tests.net.passages import HOLDER, KEY, VALUE

A, MX, AAAA = 1, 15, 28
# The first that is given out. A listener there doesn't clash with the real server's.
MADE_UP = "127.64.0.1"


def name_server(job):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", 0))
    job.passage.serve_names(udp)
    return udp.getsockname()


def query(name, kind=A):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


async def ask(server, *datagrams):
    """The code of the first reply, and its address if it has one."""
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.setblocking(False)
        for datagram in datagrams:
            udp.sendto(datagram, server)
        reply = await asyncio.get_running_loop().sock_recv(udp, 512)
    return reply[3] & 15, socket.inet_ntoa(reply[-4:]) if reply[7] else None


async def listen(job, host, port):
    assert await ask(name_server(job), query(host)) == (0, MADE_UP)
    job.passage.serve_direct(socket.create_server((MADE_UP, port)))


async def test_names(world):
    job = await world.job("api.test:8443", "*.wide.test")
    server = name_server(job)
    assert await ask(server, query("API.test")) == (0, MADE_UP)
    assert await ask(server, query("a.wide.test")) == (0, "127.64.0.2")
    assert await ask(server, query("api.test")) == (0, MADE_UP)
    for kind in (AAAA, MX):
        assert await ask(server, query("api.test", kind)) == (0, None)
    for name in ("other.test", "other.test", "do this.test", "*.wide.test", "1.in-addr.arpa"):
        assert await ask(server, query(name)) == (3, None)
    assert job.passage.refused == ["other.test"]
    assert world.looked_up == []
    assert not job.passage.reached


async def test_broken_queries(world):
    server, good = name_server(await world.job("*")), query("api.test")
    for broken in (good[:12], good[:-1], good[:15], good[:12] + b"\xc0\x0c\0\1\0\1"):
        assert await ask(server, broken) == (1, None)
    assert await ask(server, b"", b"short", b"\xff" * 30, good) == (0, MADE_UP)


async def test_only_so_many_names_are_remembered(world):
    server = name_server(await world.job("*"))
    for n in range(MAX_NAMES):
        await ask(server, query(f"{n}.test"))
    assert await ask(server, query("more.test")) == (2, None)
    assert await ask(server, query("0.test")) == (0, MADE_UP)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_node_fetch(world, scheme):
    job, url = await world.job("api.test", secrets=(KEY,)), await world.site(scheme)
    job.passage.serve_direct(socket.create_server((MADE_UP, int(url.rpartition(":")[2]))))
    # In a sandbox, resolv.conf names the server.
    program = f"""
        const dns = require("dns");
        dns.setServers(["127.0.0.1:{name_server(job)[1]}"]);
        dns.lookup = (host, options, done) => dns.resolve4(host, (error, [address]) =>
            options.all ? done(error, [{{address, family: 4}}]) : done(error, address, 4));
        fetch("{url}", {{headers: {{Authorization: "{HOLDER}"}}}})
            .then(answer => console.log(answer.headers.get("X-Echo")))"""
    assert await job.run("node", "-e", program) == f"{HOLDER}\n"
    assert world.seen[0].headers["Authorization"] == VALUE


async def test_a_server_that_speaks_first(world):
    async def greet(reader, writer):
        writer.write(b"220 ready\r\n")

    job, port = await world.job("mail.test"), await world.raw(greet)
    await listen(job, "mail.test", port)
    reader, writer = await asyncio.open_connection(MADE_UP, port)
    assert await reader.read() == b"220 ready\r\n"
    writer.close()


async def test_the_same_rules_hold(world):
    job = await world.job("api.test", allow=())
    port = int((await world.site()).rpartition(":")[2])
    await listen(job, "api.test", port)
    job.passage.serve_direct(socket.create_server(("127.0.0.2", port)))
    assert "network.allow_hosts" in await job.curl("--noproxy", "*", f"{MADE_UP}:{port}")
    assert "may not reach 127.0.0.2" in await job.curl("--noproxy", "*", f"127.0.0.2:{port}")
    assert job.passage.private == [f"api.test:{port}"]
    assert job.passage.refused == [f"127.0.0.2:{port}"]
    assert world.seen == []


@pytest.mark.parametrize("approved", ["localhost", "*"])
async def test_loopback_stands_for_localhost(world, approved):
    job = await world.job(approved, allow=["localhost"])
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    job.passage.serve_direct(listener)

    # The real server can't have the same address and port without a network namespace.
    world.addresses["localhost"] = ["127.0.0.2"]

    async def greet(reader, writer):
        writer.write(b"hello")
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.2", port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        assert await reader.read() == b"hello"
        writer.close()
