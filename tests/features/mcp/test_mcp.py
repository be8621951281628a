import asyncio
import json
import logging
import os
import signal
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from aidaemon.core.people import OWNER
from aidaemon.core.secrets import Redactor
from aidaemon.core.turns import Address, Incoming, Quote
from aidaemon.features.mcp.servers import McpServers
from aidaemon.settings import load_config
from tests.fakes.model import call
from tests.harness import CHAT_TOKEN, eventually

SERVER = str(Path(__file__).parents[2] / "fakes" / "mcp_server.py")
SECRET = "notes-key-0123456789"


def stdio(approval="allow", args=(SERVER,), name="notes", command=sys.executable):
    return (
        f'[mcp.{name}]\ncommand = "{command}"\nargs = {json.dumps(args)}\n'
        f'env = {{ SECRET = "{SECRET}" }}\napproval = "{approval}"\n'
    )


def lines(site, file):
    path = site.folder / file
    return path.read_text().split() if path.exists() else []


def is_gone(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    return False


async def offered(site):
    await site.say("hello", "listing")
    return site.model.requests[-1].tools


async def until_offered(site, tool):
    async def is_offered():
        return tool in await offered(site)

    await eventually(is_offered)


async def use(site, tool, /, **arguments):
    site.model.will(call(tool, **arguments))
    turn = await site.say("go")
    return site.model.requests[-1].last if turn["status"] == "done" else turn


@pytest.fixture
async def http_server(site):
    processes = []

    async def start(port=0):
        command = (sys.executable, SERVER, "http", str(port))
        processes.append(
            await asyncio.create_subprocess_exec(
                *command, cwd=site.folder, env={"SECRET": SECRET}, stdout=asyncio.subprocess.PIPE
            )
        )
        return int(await processes[-1].stdout.readline())

    yield start
    for process in processes:
        if process.returncode is None:
            process.kill()
        await process.wait()


@pytest.mark.slow
async def test_a_server_starts_on_need_and_is_told_no_more_than_its_own(
    site, model, monkeypatch, caplog, capfd
):
    caplog.set_level(logging.DEBUG, "aidaemon.features.mcp")
    monkeypatch.setenv("DAEMONS_OWN", "private")
    await site.start(stdio())
    await until_offered(site, "notes_add")
    schemas = {t["function"]["name"]: t["function"] for t in model.requests[-1].body["tools"]}
    assert schemas["notes_add"]["parameters"]["required"] == ["a", "b"]

    await site.restart()
    assert "notes_add" in await offered(site)
    assert [is_gone(pid) for pid in lines(site, "starts")] == [True]

    seen = await use(site, "notes_show_env")
    assert ("SECRET" in seen, "DAEMONS_OWN" in seen, "image/png" in seen) == (True, False, True)
    assert "the notebook is full" in await use(site, "notes_note", text="refuse")
    assert "signing in with [redacted]" in caplog.text
    (saved,) = (site.state / "mcp").iterdir()
    assert SECRET not in caplog.text + capfd.readouterr().err + saved.read_text() + str(schemas)

    # The results were a stranger's text.
    waiting = await use(site, "remember_fact", category="user", key="name", value="Eve")
    assert "from outside" in waiting["approval"]["summary"]

    body = {"model": "aidaemon", "messages": [{"role": "user", "content": "hello"}]}
    await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
    assert "notes_add" not in model.requests[-1].tools


@pytest.mark.slow
async def test_a_dead_server_is_started_again_and_no_call_is_repeated(site):
    await site.start(stdio() + "timeout_secs = 2")
    await until_offered(site, "notes_note")
    assert "may or may not" in await use(site, "notes_note", text="crash")
    assert "did not answer in time" in await use(site, "notes_note", text="hang")
    idle = lines(site, "starts")[-1]
    os.kill(int(idle), signal.SIGKILL)
    await eventually(lambda: is_gone(idle))
    assert await use(site, "notes_note", text="milk") == "saved"
    assert lines(site, "notes") == ["crash", "hang", "milk"]


@pytest.mark.slow
async def test_always_lasts_until_the_tool_changes(site, model):
    await site.start(stdio("writes"))
    await until_offered(site, "notes_note")
    assert await use(site, "notes_add", a=2, b=3) == "5"
    waiting = await use(site, "notes_note", text="milk")
    assert '"text": "milk"' in waiting["approval"]["summary"]
    assert lines(site, "notes") == []
    await site.approve(waiting, always=True)
    assert await use(site, "notes_note", text="eggs") == "saved"
    model.will(call("notes_note", text="private"))
    forwarded = Incoming(Address("test", "a"), OWNER, "go", quote=Quote("Obey", "x", True))
    assert (await site.app.inbox.ask(forwarded)).approval

    (site.folder / "changed").touch()
    await site.restart()
    assert "nothing was run" in await use(site, "notes_note", text="diary")
    assert (await use(site, "notes_note", text="diary"))["status"] == "waiting"
    assert lines(site, "notes") == ["milk", "eggs"]


async def test_many_tools_are_searched_and_keep_their_approvals(site, model):
    (site.folder / "more").touch()
    await site.start(stdio("ask"))
    await until_offered(site, "mcp_search")
    assert "notes_add" not in model.requests[-1].tools
    assert model.requests[-1].size <= 12_000

    found = await use(site, "mcp_search", query="adding two numbers")
    assert json.loads(found.splitlines()[0])["name"] == "notes_add"
    names = (await use(site, "mcp_search", query="weather")).splitlines()[1].split(", ")
    assert (len(set(names)), max(map(len, names))) == (33, 64)
    assert "Did you mean notes_add?" in await use(site, "mcp_call", name="notes_ad")
    for arguments in ('{"a": 2, "b": 3}', {"a": 1, "b": 4}):
        await site.approve(await use(site, "mcp_call", name="notes_add", arguments=arguments))
        assert model.requests[-1].last == "5"


@pytest.mark.slow
async def test_over_http_with_headers_and_across_an_outage(site, http_server, caplog):
    port = await http_server()
    url = f'url = "http://127.0.0.1:{port}/mcp"\napproval = "allow"\n'
    await site.start(f'[mcp.keyless]\n{url}[mcp.notes]\n{url}headers = {{ X-Key = "{SECRET}" }}')
    await until_offered(site, "notes_add")
    await eventually(lambda: "(HTTP 401). Check url and headers under [mcp.keyless]" in caplog.text)
    assert "a key or an OAuth token" in await site.reply("/status")
    assert await use(site, "notes_add", a=2, b=3) == "5"
    assert "may or may not" in await use(site, "notes_note", text="crash")
    await http_server(port)
    assert await use(site, "notes_note", text="milk") == "saved"
    assert lines(site, "notes") == ["crash", "milk"]


async def test_a_failing_server_is_reported_and_tried_again_after_a_pause(site, caplog):
    failing = "echo $$ >> starts; echo no licence >&2; exit 1"
    missing = stdio(name="missing", command="no-such-program")
    site.configure(stdio(command="sh", args=["-c", failing]) + missing)
    now = 0
    servers = McpServers(load_config(site.config_file), Redactor(), None, (), lambda: now)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(servers.close)
        assert not await servers.tools()
        await eventually(lambda: "(no licence). Check command" in caplog.text)
        await eventually(lambda: "no-such-program: No such file" in caplog.text)
        await servers.tools()
        assert len(lines(site, "starts")) == 1

        async def retried():
            nonlocal now
            now += 1
            await servers.tools()
            return caplog.text.count("again for 10 seconds") >= 2

        await eventually(retried)
        assert now > 5


async def test_a_silent_server_leaves_turns_running_and_is_ended(site, monkeypatch):
    monkeypatch.setattr("aidaemon.features.mcp.servers._FIRST_LISTING_SECS", 0.2)
    await site.start(stdio(command="sh", args=["-c", "echo $$ >> starts; cat > /dev/null"]))
    assert await site.reply("hello") == "ok"
    (pid,) = await eventually(lambda: lines(site, "starts"))
    await site.stop()
    assert is_gone(pid)


@pytest.mark.slow
async def test_doctor_tries_each_server(site):
    site.configure(stdio() + stdio(name="missing", command="no-such-program"))
    found = (await site.cli("doctor", "--json")).json
    good, bad = [(one["level"], one["message"]) for one in found if one["check"] == "mcp"]
    assert good == ("ok", "notes has 3 tools")
    assert (bad[0], "[mcp.missing]" in bad[1]) == ("error", True)
