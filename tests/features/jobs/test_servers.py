"""Who reaches a server that a background job runs, and what passes on its marks."""

import socket

import pytest

from aidaemon.store import turns
from tests.features.jobs.test_jobs import WAIT

BUBBLEWRAP = pytest.mark.parametrize("backend", ["bubblewrap"], indirect=True)


@pytest.fixture
def port():
    """Held, so that nothing on the machine itself can be listening there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def server(port, address="127.0.0.1"):
    return f"echo hello > page.txt; python -m http.server --bind {address} {port}"


def get(port):
    return f"curl -sS localhost:{port}/page.txt"


async def last_mark(site):
    (turn,) = await site.app.db.read(turns.select, "t.kind = 'chat' ORDER BY t.seq DESC LIMIT 1")
    return turn.trace.mark


@BUBBLEWRAP
async def test_only_its_own_conversation_reaches_a_server(site, worker, backend, serve, port):
    own = await serve()
    await site.start(backend)
    assert "at localhost" in await worker.start(server(port))
    await worker.prints(1, "Serving")
    assert await worker.sh(get(port)) == "hello\n[exit code 0]"
    assert "Nothing listened there" in await worker.sh(get(port), conversation="other")
    assert "exit code 7" in await worker.sh(f"curl -sS {own.url}") and own.seen == []
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    assert "in use" in await worker.sh(server(port))
    # Through the proxy too.
    for more in ({"access": "network"}, {"hosts": [f"localhost:{port}"]}):
        assert await worker.sh(get(port), **more) == "hello\n[exit code 0]"

    await worker.job("stop", id=1)
    assert "exit code 7" in await worker.sh(get(port))


@BUBBLEWRAP
async def test_a_late_server_is_found_by_a_command_and_by_a_job(site, worker, backend, port):
    await site.start(backend)
    retried = f"until {get(port)} 2>/dev/null; do sleep 0.05; done"
    await worker.start(f"{WAIT}; {server(port, '0.0.0.0')}")
    await worker.start(f"{retried}; sleep 600")
    assert await worker.sh(f"touch go; {retried}") == "hello\n[exit code 0]"
    await worker.prints(2, "hello")
    # The second job's relay is no server, and so keeps nobody from the port.
    await worker.job("stop", id=1)
    await worker.start(server(port))
    await worker.prints(3, "Serving")


@BUBBLEWRAP
async def test_a_command_gets_a_jobs_mark_and_not_its_hosts(site, worker, backend, serve, port):
    far = await serve()
    await site.start(f'{backend}[network]\nallow_hosts = ["{far.name}"]')
    await worker.start(f"curl -sS {far.url} | tee got.txt; {server(port)}", hosts=[far.name])
    await worker.prints(1, "Serving")
    for command, mark in (("true", ""), (get(port), "terminal"), ("cat got.txt", "terminal")):
        await site.say("/new")
        assert "exit code 0" in await worker.sh(command)
        assert await last_mark(site) == mark
    assert "exit code 7" in await worker.sh(f"curl -sS {far.url}") and len(far.seen) == 1


@BUBBLEWRAP
async def test_a_job_cannot_take_a_secret_by_taking_a_port(site, worker, backend, serve):
    real = await serve()
    metadata = f"metadata:\n  aidaemon/env: KIT_KEY\n  aidaemon/hosts: {real.name}"
    site.write_skill("kit", header=metadata)
    await site.cli("secrets", "set", "kit", "KIT_KEY", stdin="the-real-key-0123\n")
    await site.start(f'{backend}[network]\nallow_hosts = ["{real.name}"]')
    await worker.start(server(real.port))
    await worker.prints(1, "Serving")
    assert "served" in await worker.sh(f"curl -sS {real.url}?key=$KIT_KEY", text="$kit go")
    assert real.paths == ["/?key=the-real-key-0123"]
    assert "GET" not in (await worker.stored(1))["log"]


async def test_the_turn_that_follows_has_the_mark_of_the_output(site, worker, serve):
    far = await serve()
    await site.start(f'[network]\nallow_hosts = ["{far.name}"]')
    await worker.start(f"{WAIT}; curl -sS {far.url}", hosts=[far.name])
    await site.say("/new")
    worker.release()
    assert (await worker.followed()).trace.mark == "terminal"
    assert "served" in site.model.requests[-1].last
    await site.say("/new")
    await worker.job("output", id=1)
    assert await last_mark(site) == "terminal"


@pytest.mark.parametrize("backend", ["landlock"], indirect=True)
async def test_under_landlock_the_model_is_told_that_none_can_listen(site, worker, backend):
    await site.start(backend)
    assert "can't listen on a port" in await worker.start("sleep 600")
