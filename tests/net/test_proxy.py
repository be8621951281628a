import asyncio
import socket

import pytest

from aidaemon.net.proxy.dialer import MAX_NOTES
from aidaemon.net.proxy.permit import Permit
from aidaemon.net.proxy.server import MAX_CONNECTIONS, USUAL_PORTS, Proxy
from tests.net.passages import KEY, Job

both_schemes = pytest.mark.parametrize("scheme", ["http", "https"])


def port_of(url):
    return int(url.rpartition(":")[2])


async def echo(reader, writer):
    while data := await reader.read(65_536):
        writer.write(data)
    writer.write(b" and goodbye")


@both_schemes
async def test_an_approved_host_is_reached_after_one_look_up(world, scheme):
    job = await world.job("api.test")
    assert "Host: api.test" in await job.curl(await world.site(scheme))
    assert world.looked_up == ["api.test"]
    assert job.passage.reached
    assert job.passage.refused == job.passage.private == job.passage.unswapped == []


@both_schemes
@pytest.mark.parametrize("hosts", [(), ("api.test", "other.test:1")])
async def test_another_host_is_refused_without_a_look_up(world, scheme, hosts):
    job = await world.job(*hosts)
    said = await job.curl("-i", f"{scheme}://Other.test/", f"{scheme}://other.test:8443/")
    assert "403 aidaemon: This job may not reach other.test. Ask for that host" in said
    assert job.passage.refused == ["other.test", "other.test:8443"]
    assert world.looked_up == []
    assert not job.passage.reached


async def test_each_request_on_a_connection_is_checked(world):
    job, url = await world.job("api.test"), await world.site()
    said = await job.curl(url, url.replace("api", "other"), await world.site())
    assert said.count("Host: api.test") == len(world.seen) == 2
    assert "may not reach other.test" in said


async def test_the_record_is_short_and_holds_only_hosts(world):
    job = await world.job()
    for name in ("*", "*.a.test", "<b>", "a.test:0", "x" * 400):
        assert (await job.connect(name))[0].startswith("HTTP/1.1 400")
    for n in range(MAX_NOTES + 5):
        await job.connect(f"{n}.test:443")
    assert job.passage.refused == [f"{n}.test" for n in range(MAX_NOTES)]


@pytest.mark.parametrize("host", ["api.test", "127.0.0.1", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_private_addresses_need_allow_hosts(world, host):
    port = port_of(await world.site())
    job = await world.job("*", allow=["api.test:1"])
    answer, _, _ = await job.connect(f"{host}:{port}")
    assert answer.startswith("HTTP/1.1 403") and "network.allow_hosts" in answer
    assert job.passage.private == [f"{host if host == 'api.test' else '127.0.0.1'}:{port}"]
    assert (job.passage.refused, job.passage.reached) == ([], False)


async def test_a_trusted_name_vouches_for_its_addresses_on_its_port(world):
    url, second = await world.site(host="files.test"), await world.site(host="files.test")
    job = await world.job("files.test", allow=(), trusted=(f"index.test:{port_of(url)}",))
    assert "Host: files.test" in await job.curl(url)
    assert "network.allow_hosts" in await job.curl(second)


async def test_one_job_cannot_use_the_passage_of_another(world):
    job, other, url = await world.job("api.test"), await world.job(), await world.site()
    for user in ("", f"job:{other.passage.password}@"):
        said = await job.curl("-i", "-x", f"http://{user}127.0.0.1:{job.port}", url)
        assert said.startswith("HTTP/1.1 407") and "Proxy-Authenticate: Basic" in said
    assert world.seen == world.looked_up == []


async def test_failures_are_explained(world):
    job = await world.job("*")
    assert "gone.invalid was not found" in await job.curl("http://gone.invalid/")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert "Connection refused" in await job.curl(f"http://api.test:{deaf.getsockname()[1]}/")
    for request in ("nonsense\r\n\r\n", f"GET / HTTP/1.1\r\nHost: x\r\n{job.credentials}\r\n"):
        reader, _ = await job.send(request)
        assert (await reader.read()).startswith(b"HTTP/1.1 400")


async def test_a_tunnel_keeps_early_bytes_and_answers_after_the_client_is_done(world):
    job = await world.job("api.test")
    _, reader, writer = await job.connect(f"api.test:{await world.raw(echo)}", then="hello")
    writer.write_eof()
    assert await reader.read() == b"hello and goodbye"


async def test_a_server_that_drops_a_kept_connection_makes_the_client_retry(world):
    async def once(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
        await reader.readuntil(b"\r\n\r\n")

    job, url = await world.job("api.test"), f"http://api.test:{await world.raw(once)}/"
    assert await job.curl(url, url) == "okok"


async def test_a_job_that_does_not_read_holds_the_server_back(world):
    sent = 0

    async def flood(reader, writer):
        nonlocal sent
        for _ in range(100):
            writer.write(bytes(1_000_000))
            await writer.drain()
            sent += 1

    job = await world.job("api.test")
    answer, reader, _ = await job.connect(f"api.test:{await world.raw(flood)}")
    assert answer.startswith("HTTP/1.1 200")
    for _ in range(5000):
        await asyncio.sleep(0)
    assert sent < 50
    size = 0
    while data := await reader.read(1_000_000):
        size += len(data)
    assert size == 100_000_000


async def test_connections_past_the_cap_wait_their_turn(world):
    job, place = await world.job("api.test"), f"api.test:{await world.raw(echo)}"
    tunnels = [await job.connect(place) for _ in range(MAX_CONNECTIONS)]
    one_more = asyncio.create_task(job.connect(place))
    for _ in range(500):
        await asyncio.sleep(0)
    assert not one_more.done()
    tunnels[0][2].close()
    assert (await one_more)[0].startswith("HTTP/1.1 200")


async def test_leaving_closes_everything(world):
    hung_up = asyncio.Event()

    async def wait(reader, writer):
        await reader.read()
        hung_up.set()

    port, before = await world.raw(wait), asyncio.all_tasks()
    udp, direct = socket.socket(type=socket.SOCK_DGRAM), socket.create_server(("127.0.0.1", 0))
    permit = Permit(("api.test",), (KEY,))
    async with Proxy(["127.0.0.1"], world.resolve).open(permit) as passage:
        passage.serve_names(udp)
        passage.serve_direct(direct)
        job = Job(passage, None, world.stack)
        idle, _ = await job.send("")
        _, tunnel, _ = await job.connect(f"api.test:{port}")
    assert await idle.read() == await tunnel.read() == b""
    await hung_up.wait()
    assert udp.fileno() == direct.fileno() == -1
    assert asyncio.all_tasks() == before


async def test_ports():
    proxy = Proxy(["nas.test:5000"])
    for hosts, extra in [(("a.test:81", "[::1]"), {81}), (("*",), {5000})]:
        async with proxy.open(Permit(hosts)) as passage:
            assert set(passage.ports) == {*USUAL_PORTS, *extra}
    async with proxy.open(Permit()) as passage:
        assert passage.ports == ()


async def test_only_permitted_addresses_are_tried_and_each_in_turn(world):
    async def wrong(reader, writer):
        writer.close()

    url = await world.site()
    world.addresses["api.test"] = ["127.0.0.3", "127.0.0.2", "127.0.0.1"]
    job = await world.job("api.test", allow=["127.0.0.2", "127.0.0.1"])
    async with await asyncio.start_server(wrong, "127.0.0.3", port_of(url)):
        assert "Host: api.test" in await job.curl(url)
