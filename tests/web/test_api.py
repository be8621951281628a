import asyncio
import socket
import stat

import aiohttp
import pytest

from aidaemon import AidaemonError, Daemon, load_config
from aidaemon.config.schema import HttpSettings
from aidaemon.web.server import bind
from tests.fakes.model import Gate, call
from tests.harness import CHAT_TOKEN, TOKEN


async def test_only_health_is_open(daemon):
    assert await (await daemon.request("GET", "/health", None)).json() == {"status": "ok"}
    for path in ("/api/skills", "/v1/models", "/internal/terminal", "/nowhere"):
        for token in (None, "wrong", "é"):
            assert (await daemon.request("GET", path, token)).status == 401
    assert (await daemon.request("GET", "/api/skills", CHAT_TOKEN)).status == 403


async def test_without_a_configured_token_one_is_made_once(site):
    site.config_file.write_text(f'[daemon]\nstate_dir="state"\n[http]\nport=0\n{site.model.toml()}')
    await site.start()
    file = site.state / "http-token"
    token = file.read_text().strip()
    await site.restart()
    assert (await site.request("GET", "/api/skills", token)).status == 200
    assert (await site.request("GET", "/v1/models", " ")).status == 401
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


async def test_bad_requests_are_named(daemon, model):
    for path, body, status, said in [
        ("/api/messages", b"{", 400, "not JSON"),
        ("/api/messages", b"\xff\xfe\xff", 400, "not JSON"),
        ("/api/messages", b"[" * 100_000, 400, "not JSON"),
        ("/api/messages", b"[]", 400, "JSON object"),
        ("/api/messages", b'{"conversation": "a"}', 400, "text: Field required"),
        ("/api/messages", b'{"conversation": "a", "text": " "}', 400, "empty"),
        (
            "/api/messages",
            b'{"conversation": "a", "text": "%s"}' % (b"x" * 250_001),
            413,
            "250,000",
        ),
        ("/api/approvals/1", b'{"approve": "no"}', 400, "boolean"),
        ("/api/approvals/1", b'{"approve": true}', 404, "no approval"),
        ("/api/skills", b"", 405, "method"),
        ("/nowhere", b"", 404, "no such route"),
    ]:
        response = await daemon.request("POST", path, data=body)
        error = (await response.json())["error"]
        assert (response.status, set(error)) == (status, {"code", "message"})
        assert said in error["message"]
    assert model.requests == []


async def test_a_terminals_bad_frame_is_refused_and_its_socket_stays_open(daemon):
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {TOKEN}"}) as client,
        client.ws_connect(f"{daemon.url}/internal/terminal") as terminal,
    ):
        await terminal.receive_json()
        for frame, answer in (("{", "refused"), ('{"text": "hi"}', "accepted")):
            await terminal.send_str(frame)
            assert (await terminal.receive_json())["type"] == answer


async def test_odd_text_is_answered(daemon):
    for text in ("cut \ud83d", "a\0b", "'; DROP TABLE turns; --", "word " * 50_000):
        assert await daemon.reply(text, "../\ud83d") == "ok"


async def test_a_waiting_client_is_told_of_a_stop(daemon, model):
    gate = Gate()
    model.will(gate)
    body = {"conversation": "a", "text": "hi"}
    asking = asyncio.create_task(daemon.request("POST", "/api/messages", json=body))
    await gate.reached.wait()
    await daemon.stop()
    assert (await asking).status == 503
    assert "is stored" in await (await asking).text()


async def test_a_port_that_is_taken_is_named(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        text = site.config_file.read_text()
        site.config_file.write_text(text.replace("port = 0", f"port = {taken.getsockname()[1]}"))
        with pytest.raises(AidaemonError, match="another host or port"):
            await site.start()


async def test_a_port_is_taken_as_soon_as_another_daemon_begins_to_start():
    (first,) = await bind(HttpSettings(port=0))
    with first, pytest.raises(AidaemonError, match="another host or port"):
        await bind(HttpSettings(port=first.getsockname()[1]))


async def test_the_daemon_runs_inside_a_program(site, model):
    def add(a: int, b: int = 1) -> int:
        """Add two numbers."""
        return a + b

    daemon = Daemon(load_config(site.config_file))
    daemon.add_tool(add, needs_approval=True)
    model.will(call("add", a=2), lambda seen: f"It is {seen.last}.")
    async with daemon:
        turn = await daemon.ask("What is 2 + 1?")
        assert (await daemon.approve(turn["approval"]["id"]))["reply"] == "It is 3."
