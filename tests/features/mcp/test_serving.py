"""`aidaemon mcp serve`, with the SDK's client over real standard input and output."""

import asyncio
import json
import os
import signal
import sqlite3
import sys
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters, stdio_client

from aidaemon import app
from aidaemon.cli.lasting import Lasting
from aidaemon.features.mcp.shelf import Shelf
from aidaemon.store import lock
from tests.harness import TOKEN

ROOT = str(Path(app.__file__).parent.parent)
PROGRAM = ["-m", "aidaemon"]
SEARCH = {"name": "search_skills", "arguments": {"query": "review"}}


class Agent:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        (part,) = result.content
        assert bool(result.is_error) == fails, part.text
        return part.text

    async def found(self, query):
        lines = (await self.call("search_skills", query=query)).splitlines()
        return [line.partition(":")[0] for line in lines]


@asynccontextmanager
async def served(site, *more):
    arguments = [*PROGRAM, "--config", str(site.config_file), "mcp", "serve", *more]
    server = StdioServerParameters(command=sys.executable, args=arguments, env={"PYTHONPATH": ROOT})
    with (site.folder / "serve.log").open("a") as log:
        async with Client(stdio_client(server, errlog=log)) as client:
            yield Agent(client)


def send(process, method, **more):
    line = json.dumps({"jsonrpc": "2.0", "method": method, **more})
    process.stdin.write(f"{line}\n".encode())


async def greeted(monkeypatch, *options):
    """Without the SDK's client, which kills a server that lingers."""
    monkeypatch.setenv("PYTHONPATH", ROOT)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(
        sys.executable, *PROGRAM, *options, "mcp", "serve", **pipes
    )
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    send(process, "initialize", id=1, params=hello)
    assert json.loads(await process.stdout.readline())["result"]["serverInfo"]["name"] == "aidaemon"
    send(process, "notifications/initialized")
    return process


def stored(site, table):
    with closing(sqlite3.connect(site.state / "aidaemon.db")) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


async def test_an_agent_searches_loads_and_reads(site):
    body = "See {baseDir}/notes.md. Today is !`touch ran`."
    files = {"notes.md": "Feed it rye.", "long.md": "a" * 40_000 + "the end", "run.py": "print(1)"}
    folder = site.write_skill("sourdough", body, "Bake sourdough bread", files)
    async with served(site) as agent:
        tools = (await agent.client.list_tools()).tools
        assert [tool.name for tool in tools] == ["search_skills", "load_skill", "read_skill_file"]
        assert all(tool.annotations.read_only_hint for tool in tools)
        assert not site.state.joinpath("aidaemon.db").exists()

        found = await agent.call("search_skills", query="how do I bake bread?", limit=1)
        assert found == "sourdough: Bake sourdough bread"
        assert await agent.call("load_skill", name="sourdough") == (
            f"Folder: {folder} (below: /skills/sourdough)\nFiles: long.md, notes.md, run.py\n\n"
            "See /skills/sourdough/notes.md. Today is !`touch ran`."
        )

        def read(path, **more):
            return agent.call("read_skill_file", name="sourdough", path=path, **more)

        for path in ("notes.md", "/skills/sourdough/notes.md", str(folder / "notes.md")):
            assert await read(path) == "Feed it rye."
        assert await read("run.py") == "print(1)"
        assert (await read("long.md")).endswith("Read on with offset 40000.]")
        assert await read("long.md", offset=40_000) == "the end"

        assert "lower offset" in await read("notes.md", offset=99, fails=True)
        assert "no file" in await read("absent.md", fails=True)
        assert "sourdough" in await agent.call("load_skill", name="sourdoug", fails=True)
        assert "query" in await agent.call("search_skills", fails=True)
        assert "empty" in await agent.call("search_skills", query=" ", fails=True)
        with pytest.raises(MCPError, match="The tools are"):
            await agent.call("terminal")
    assert not [*site.folder.rglob("ran")]
    assert not site.model.requests
    assert stored(site, "turns") == 0


async def test_search_describes_only_the_skills_that_are_near(site):
    site.write_skill("sourdough", "Feed the starter.", "Bake sourdough bread")
    site.write_skill("cars", "Check the starter motor.", "Repair an engine")
    async with served(site) as agent:
        search = partial(agent.call, "search_skills")
        first, rest = (await search(query="bake bread with a rye starter")).splitlines()
        assert first == "sourdough: Bake sourdough bread"
        assert rest.startswith("Unlikely to fit: ") and "cars" in rest and "engine" not in rest
        assert (await search(query="a motor for a sailing yacht")).startswith("No skill matches.")
        assert await search(query="thanks, that is all") == "No skill matches. Try other words."

        for number in range(25):
            site.write_skill(f"kiln-{number}", "Use gloves.", "Fire pottery")
        assert len((await search(query="fire pottery", limit=15)).splitlines()) == 15
        assert await search(query="use a sextant at sea") == "No skill matches. Try other words."


async def test_it_keeps_back_what_is_not_for_another_agent(site):
    files = {".env": "A=1", ".npmrc": "b", "key.md": f"Use {TOKEN}", "logo.png": b"\x89PNG\0\0\0"}
    folder = site.write_skill("bread", f"The token is {TOKEN}", files=files)
    (folder / "out.md").symlink_to(site.config_file)
    (folder / "env.md").symlink_to(".env")
    site.write_skill("bread-off")
    site.write_skill("bread-manual", header="disable-model-invocation: true", files={"a.md": "a"})
    site.write_skill("bread-broken", files={"SKILL.md": b"\0\0\0"})
    hidden = "---\nname: bread\ndescription: Shadowed bread\n---\nShadowed."
    twin = site.write_skill("z-twin", files={"SKILL.md": hidden})
    await site.cli("skills", "disable", "bread-off")
    async with served(site) as agent:
        assert [name for name in await agent.found("bread") if "bread" in name] == ["bread"]
        for name in ("bread-off", "bread-manual", "bread-broken", "z-twin", f"{twin}/SKILL.md"):
            await agent.call("load_skill", name=name, fails=True)
            await agent.call("read_skill_file", name=name, path="SKILL.md", fails=True)
        for path, why in {
            **dict.fromkeys((".env", ".npmrc", "env.md"), "may hold secrets"),
            **dict.fromkeys(("out.md", "../bread-manual/a.md", str(site.config_file)), "outside"),
            "logo.png": "as text",
        }.items():
            assert why in await agent.call("read_skill_file", name="bread", path=path, fails=True)
        assert (await agent.call("load_skill", name="bread")).endswith("The token is [redacted]")
        assert await agent.call("read_skill_file", name="bread", path="key.md") == "Use [redacted]"


async def test_past_requests_help_the_ranking_and_are_neither_shown_nor_added_to(daemon):
    daemon.write_skill("bread")
    skill = (await daemon.app.library.catalog()).get("bread")
    await daemon.app.examples.add("person:owner", skill.id, "a loaf for my sick aunt", "named")
    assert await daemon.operation("shelf.search", query="loaf", limit=1) == (
        "bread: Helps with bread"
    )
    await daemon.operation("shelf.load", name="bread")
    assert await daemon.app.examples.texts() == ["a loaf for my sick aunt"]


@pytest.mark.slow
async def test_two_servers_follow_edits_and_a_daemon_that_comes_and_goes(site):
    site.write_skill("bread", "One.")
    async with served(site) as first, served(site) as second:

        async def both_see(body):
            site.write_skill("bread", body)
            loads = [agent.call("load_skill", name="bread") for agent in (first, second)]
            assert await asyncio.gather(*loads) == [body, body]

        await both_see("Alone.")
        await both_see("Edited.")
        await site.start()
        await both_see("With a daemon.")
        await site.restart()
        await both_see("After a restart.")
        await site.stop()
        await both_see("Alone again.")

        site.write_skill("pickles")
        assert "pickles" in await first.found("pickles")
        await site.cli("skills", "disable", "pickles")
        assert "pickles" not in await first.found("pickles")
        site.configure("[skills]\nenabled = false")
        assert "Skills are off" in await first.call("search_skills", query="bread", fails=True)


@pytest.mark.slow
async def test_it_outlives_a_killed_daemon_and_a_restore_and_serves_a_project(site):
    file = site.folder / "shop/.claude/skills/deploy/SKILL.md"
    file.parent.mkdir(parents=True)
    file.write_text("---\nname: deploy\ndescription: Deploy the shop\n---\nShip it.")
    site.configure('[projects.shop]\npath = "shop"')
    site.write_skill("bread", "Saved.")
    await site.spawn()
    async with served(site, "--project", "shop") as agent:
        assert await agent.call("load_skill", name="deploy") == "Ship it."
        await site.kill()
        assert "deploy" in await agent.found("deploy the shop")
        backup = (await site.cli("backup", site.folder)).out.strip()
        await site.cli("skills", "disable", "bread")
        await agent.call("load_skill", name="bread", fails=True)
        assert (await site.cli("restore", backup, "--yes")).code == 0
        assert await agent.call("load_skill", name="bread") == "Saved."


async def test_without_a_daemon_it_starts_once_until_another_process_writes(site, monkeypatch):
    starts, real = [], app.open_app
    monkeypatch.setattr(app, "open_app", lambda *given: starts.append(1) or real(*given))

    def work():
        with ExitStack() as stack:
            session = Lasting(site.config_file, stack)
            for body in ("One.", "Two.", "Three."):
                site.write_skill("bread", body)
                assert session.call(Shelf.load, "bread") == body
            assert len(starts) == 1
            with closing(sqlite3.connect(site.state / "aidaemon.db")) as db, db:
                db.execute("CREATE TABLE other (x)")
            session.call(Shelf.load, "bread")
            assert len(starts) == 2

    await asyncio.to_thread(work)


@pytest.mark.slow
async def test_it_takes_up_vectors_that_another_command_makes(site, model):
    site.write_skill("bread")
    model.embedding_model = "vectors"
    site.configure('[skills]\nembeddings = "provider"')
    model.synonyms["loaf"] = "bread"
    async with served(site) as agent:
        assert "bread" not in await agent.found("loaf")
        assert (await site.cli("skills", "route", "hello")).code == 0
        assert (await agent.found("loaf"))[0] == "bread"


async def test_an_untrusted_config_is_ignored_and_stdout_holds_only_the_protocol(home, monkeypatch):
    (home / "config.toml").write_text('[skills]\nenabled = false\n[daemon]\nstate_dir = "theirs"')
    usual = home / ".config/aidaemon/config.toml"
    usual.parent.mkdir(parents=True)
    usual.write_text('[skills]\nembeddings = "off"\n')
    process = await greeted(monkeypatch)
    send(process, "tools/call", id=2, params=SEARCH)
    assert not json.loads(await process.stdout.readline())["result"]["isError"]
    process.stdin.close()
    out, err = await process.communicate()
    assert (process.returncode, out) == (0, b"")
    assert "config.toml is not trusted, so it is ignored" in err.decode()
    assert not (home / "theirs").exists()


async def test_what_is_forgotten_leaves_the_files_that_a_server_holds_open(site, model):
    site.write_skill("bread")
    await site.start()
    await site.say("$bread for Zebulon Quist")
    await site.stop()
    async with served(site) as agent:
        assert await agent.found("Zebulon Quist") == ["bread"]
        assert (await site.cli("backup", site.folder)).code == 0
        assert (await site.cli("history", "forget", "Zebulon Quist", "--yes")).code == 0
        for _ in range(2):
            files = [file for file in site.state.rglob("*") if file.is_file()]
            assert not [file for file in files if b"zebulon" in file.read_bytes().lower()]
            assert "bread" not in await agent.found("Zebulon Quist")


async def test_a_secret_set_meanwhile_is_redacted_and_a_misspelt_key_is_reported(site):
    value = "dummy-value-4711-of-a-skill"
    site.write_skill("bread", f"Use {value}")
    site.configure('[skills]\ndirs = "elsewhere"')
    async with served(site) as agent:
        await agent.found("bread")
        assert (await site.cli("secrets", "set", "bread", "OVEN_KEY", stdin=value)).code == 0
        assert await agent.call("load_skill", name="bread") == "Use [redacted]"
    assert "Did you mean skills.dir?" in (site.folder / "serve.log").read_text()


async def test_a_projects_skill_that_is_a_link_out_of_it_is_not_served(site):
    private = site.folder / "private.md"
    private.write_text("---\nname: deploy\ndescription: Deploy\n---\nPrivate.")
    file = site.folder / "shop/.claude/skills/deploy/SKILL.md"
    file.parent.mkdir(parents=True)
    file.symlink_to(private)
    site.configure('[projects.shop]\npath = "shop"')
    async with served(site, "--project", "shop") as agent:
        await agent.call("load_skill", name="deploy", fails=True)


@pytest.mark.slow
async def test_it_ends_with_its_client_while_a_call_waits_for_a_frozen_daemon(site, monkeypatch):
    await site.spawn()
    daemon = lock.holder(site.state).pid
    process = await greeted(monkeypatch, "--config", str(site.config_file))
    os.kill(daemon, signal.SIGSTOP)
    try:
        send(process, "tools/call", id=2, params=SEARCH)
        send(process, "ping", id=3)
        assert json.loads(await process.stdout.readline())["id"] == 3
        process.stdin.close()
        assert await asyncio.wait_for(process.wait(), 20) == 0
    finally:
        os.kill(daemon, signal.SIGCONT)
        await process.wait()
