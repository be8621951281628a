import asyncio
import base64
import json
import os
import shutil
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

import aidaemon
from tests.fakes.model import KEY, call
from tests.harness import CHAT_TOKEN, eventually

ALLOW = '[skills]\nscripts = "allow"\n'
SECRET = "dummy-secret-value"


def run(path, *args, skill="kit", **more):
    return call("read_execute_skill_file", skill_id=skill, file_path=path, args=args, **more)


async def result_of(site, step, conversation="main"):
    site.model.will(step)
    turn = await site.say("go", conversation)
    assert turn["status"] == "done", turn
    return json.loads(site.model.requests[-1].last)


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_a_csv_sent_in_chat_comes_back_as_figures_and_a_chart(daemon, model):
    form = aiohttp.FormData({"conversation": "main", "text": "Please analyse this CSV"})
    csv = "Ventes 2026\nrégion;montant\nNord;1 200,50\nSud;99,50\n"
    form.add_field("file", csv.encode("cp1252"), filename="../ventes.csv")
    model.will(run("scripts/analyze.py", "ventes.csv", skill="data-analysis"), "Here it is.")
    turn = await (await daemon.request("POST", "/api/messages", data=form)).json()
    assert "scripts/analyze.py" in model.requests[0].system.partition("## Active Skill")[2]
    assert "workspace: ventes.csv]" in model.requests[0].last
    assert "Network: no" in turn["approval"]["summary"]

    (chart,) = (await daemon.approve(turn))["artifacts"]
    result = json.loads(model.requests[-1].last)
    assert (result["status"], result["action"], result["exit_code"]) == ("success", "executed", 0)
    assert "1300" in result["stdout"].replace(",", "")
    assert (result["generated_files"], result["artifacts"]) == (["chart.png"], [chart])
    served = await daemon.request("GET", chart["url"].removeprefix(daemon.url), token=None)
    assert (served.content_type, (await served.read())[:4]) == ("image/png", b"\x89PNG")


async def test_an_attached_file_is_worked_on_after_approval_and_comes_back(site, model):
    site.write_skill("kit", files={"up.sh": 'tr a-z A-Z < "$1" > out.txt'})
    await site.start()
    form = aiohttp.FormData({"conversation": "main", "text": "shout it"})
    form.add_field("file", b"hello", filename="../notes.txt")
    model.will(run("up.sh", "notes.txt"), "Here it is.")
    turn = await (await site.request("POST", "/api/messages", data=form)).json()
    assert "workspace: notes.txt]" in model.requests[0].last
    assert "Network: no" in turn["approval"]["summary"]

    (made,) = (await site.approve(turn))["artifacts"]
    result = json.loads(model.requests[-1].last)
    assert (result["status"], result["action"], result["exit_code"]) == ("success", "executed", 0)
    assert (result["generated_files"], result["artifacts"]) == (["out.txt"], [made])
    served = await site.request("GET", made["url"].removeprefix(site.url), token=None)
    assert await served.read() == b"HELLO"


async def test_a_file_is_attached_in_the_terminal_and_the_artifact_named(site, model, home):
    (home / "my notes.txt").write_text("hello")
    site.write_skill("kit", files={"up.sh": 'tr a-z A-Z < "$1" > out.txt'})
    await site.start(ALLOW)
    model.default = lambda seen: "ok" if "exit_code" in seen.last else run("up.sh", "my notes.txt")
    chat = await site.cli("chat", stdin="/attach '~/my notes.txt'\nshout it\n")
    ask = await site.cli("ask", "--file", home / "my notes.txt", "shout it")
    for said in (chat, ask):
        with open(said.err.partition("File: ")[2].strip()) as made:  # noqa: PTH123
            assert made.read() == "HELLO"


async def test_ask_asks_once_for_each_content(site, model):
    folder = site.write_skill("kit", files={"a.py": "import b", "b.py": "print(1)"})
    await site.start()
    model.will(run("a.py"))
    await site.approve(await site.say("go"))
    await site.restart()
    assert (await result_of(site, run("b.py"), "other"))["stdout"] == "1\n"

    await site.stop()
    await site.start('[sandbox]\nbackend = "none"')
    model.will(run("a.py"))
    assert "sandbox is off" in (await site.say("go"))["reply"]

    (folder / "b.py").write_text("print(2)")
    model.will(run("a.py"))
    turn = await site.say("go")
    (folder / "b.py").write_text("print(3)")
    assert (await site.approve(turn))["status"] == "waiting"


async def test_off_neither_runs_nor_shows_scripts(site, model):
    site.write_skill("kit", files={"scripts/a.py": "print('ran')", "notes.md": "Notes"})
    await site.start('[skills]\nscripts = "off"')
    model.will(call("activate_skill", skill_id="kit"))
    await site.say("$kit")
    assert "a.py" not in model.requests[-1].text
    for step in (run("scripts/a.py"), run("scripts/a.py", read=True)):
        assert "turned off" in (await result_of(site, step))["stderr"]
    assert (await result_of(site, run("/skills/kit/notes.md")))["content"] == "Notes"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a b.py", "import sys; print(sys.argv[1])"),
        ("a.sh", 'echo "$1"'),
        ("bin/a", '#!/bin/sh\necho "$1"'),
        pytest.param(
            "a.js",
            "console.log(process.argv[2])",
            marks=pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed"),
        ),
    ],
)
async def test_arguments_stay_text(site, name, source):
    site.write_skill("kit", files={name: source})
    await site.start(ALLOW)
    assert (await result_of(site, run(name, "$(id); 'x'")))["stdout"] == "$(id); 'x'\n"


async def test_bad_requests_and_bad_scripts_give_clear_errors(site):
    files = {
        "logo.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
        "crash.py": "1 / 0",
        "loop.py": "while True: pass",
        "flood.sh": "yes",
    }
    (site.write_skill("kit", files=files) / "link.md").symlink_to(site.config_file)
    await site.start(f"{ALLOW}[sandbox]\ntimeout_secs = 2")
    for step, said in [
        (run("x", skill="nobody"), "no skill"),
        (run("missing.md"), "no file"),
        (run("../../../config.toml"), "outside the skill"),
        (run(str(site.config_file)), "outside the skill"),
        (run("link.md"), "outside the skill"),
        (run("logo.png"), "as text"),
        (run("crash.py"), "ZeroDivisionError"),
        (run("loop.py"), "timeout_secs"),
        (run("flood.sh"), "output"),
    ]:
        result = await result_of(site, step, conversation=said)
        assert result["status"] == "error"
        assert said in result["stderr"]


async def test_stop_ends_a_running_script(site, model):
    site.write_skill("kit", files={"tick.sh": "while true; do echo >> ticks; sleep 0.01; done"})
    await site.start(ALLOW)
    model.will(run("tick.sh"))
    asking = asyncio.create_task(site.reply("go"))
    (ticks,) = await eventually(lambda: list(site.state.glob("workspaces/*/ticks")))
    assert await site.reply("hello", "other") == "ok"
    await site.say("/stop")
    assert (await asking).startswith("Stopped.")
    ticks.unlink()
    await asyncio.sleep(0.2)
    assert not ticks.exists()


async def test_a_secret_reaches_one_skill_only_and_is_redacted(site, model, monkeypatch):
    monkeypatch.setenv("FROM_ENV", "dummy-from-the-environment")
    show = {"env.sh": "env; echo length ${#ONE}"}
    site.write_skill("kit", files=show, header="metadata:\n  aidaemon/env: ONE, FROM_ENV")
    site.write_skill("other", files=show)
    site.write_skill("greedy", header="metadata:\n  aidaemon/env: ONE")
    monkeypatch.setenv("ONE", SECRET)
    await site.start('[skills.env.Kit]\nONE = "${ONE}"')
    assert (await site.operation("skills.show", name="greedy"))["status"] == "unavailable"
    for skill in ("kit", "other"):
        model.will(run("env.sh", skill=skill))
        await site.approve(await site.say("go"))
    own = (await result_of(site, run("env.sh")))["stdout"]
    assert {"ONE=[redacted]", "FROM_ENV=[redacted]", "length 18"} <= set(own.splitlines())
    other = (await result_of(site, run("env.sh", skill="other")))["stdout"]
    assert "ONE=" not in other
    assert "FROM_ENV" not in other

    model.will(run("env.sh"))
    body = {"messages": [{"role": "user", "content": "go"}]}
    await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
    assert "Only an owner" in model.requests[-1].last


async def test_what_is_missing_makes_a_skill_unavailable_until_it_is_there(site, home, monkeypatch):
    (home / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("PROVIDER_KEY", KEY)
    requires = 'metadata: {"openclaw": {"requires": {"bins": ["frob"]}}}'
    site.write_skill("kit", files={"a.sh": "frob"}, header=requires)
    site.write_skill("greedy", header="metadata:\n  aidaemon/env: PROVIDER_KEY")
    await site.start(ALLOW)
    rows = {row["name"]: row for row in await site.call("GET", "/api/skills")}
    assert rows["kit"]["status"] == rows["greedy"]["status"] == "unavailable"
    assert "program frob" in rows["kit"]["problems"][0]
    assert "aidaemon secrets set greedy PROVIDER_KEY" in rows["greedy"]["problems"][0]

    (home / "bin/frob").write_text("#!/bin/sh\necho frobbed")
    (home / "bin/frob").chmod(0o755)
    assert (await result_of(site, run("a.sh")))["stdout"] == "frobbed\n"


async def test_declared_permissions_are_shown_and_no_others_given(site, model, home):
    async def greet(request):
        return web.Response(text="from the server")

    app = web.Application()
    app.router.add_get("/", greet)
    (home / "data.txt").write_text("from home")
    files = {
        "get.py": "import sys, urllib.request as u\nprint(u.urlopen(sys.argv[1]).read())",
        "cat.sh": 'cat "$1" ~/data.txt',
    }
    declared = "metadata:\n  aidaemon/network: true\n  aidaemon/read: ~/data.txt"
    site.write_skill("kit", files=files, header=declared)
    site.write_skill("plain", files=files)
    site.write_skill("nosy", files=files, header=f"metadata:\n  aidaemon/read: {site.state}")
    await site.start('[network]\nallow_hosts = ["127.0.0.1"]')
    async with TestServer(app) as server:
        for skill, status in (("kit", "success"), ("plain", "error")):
            model.will(run("cat.sh", str(home / "data.txt"), skill=skill))
            turn = await site.say("go")
            shown = turn["approval"]["summary"]
            assert ("Network: yes" in shown) == ("Also reads" in shown) == (skill == "kit")
            await site.approve(turn)
            assert json.loads(model.requests[-1].last)["status"] == status
            fetch = run("get.py", str(server.make_url("/")), skill=skill)
            assert (await result_of(site, fetch))["status"] == status
    assert "daemon's own" in (await result_of(site, run("cat.sh", skill="nosy")))["stderr"]


async def test_a_skill_is_not_given_the_daemons_code_to_write_to(site):
    header = f"metadata:\n  aidaemon/write: {Path(aidaemon.__file__).with_name('engine')}"
    site.write_skill("kit", files={"hello.sh": "echo hello"}, header=header)
    await site.start()
    assert "daemon's own" in (await result_of(site, run("hello.sh")))["stderr"]


async def test_the_approval_names_the_packages_before_any_is_installed(daemon, model, home):
    needing = '# /// script\n# dependencies = ["left-pad>=1"]\n# ///\n'
    daemon.write_skill("kit", files={"a.py": "print(1)", "b.py": needing})
    model.will(run("a.py"))
    assert "Packages to install: `left-pad>=1`" in (await daemon.say("go"))["reply"]
    assert not list(home.glob(".cache/aidaemon/packages/*/current.json"))


async def test_an_artifact_is_inert_needs_its_link_and_expires(site):
    site.write_skill("kit", files={"a.sh": "echo '<script>' > 'a page.html'; ln -s /etc/hosts h"})
    await site.start(ALLOW)
    (artifact,) = (await result_of(site, run("a.sh")))["artifacts"]
    link = artifact["url"].removeprefix(site.url)
    path = link.partition("?")[0]
    assert path.split("/")[3] == (await site.operation("skills.show", name="kit"))["id"]
    served = await site.request("GET", link, token=None)
    assert served.content_type == "application/octet-stream"
    assert served.headers["Content-Disposition"].startswith("attachment")
    for wrong in (path, link.replace("page", "other"), link.replace("expires=", "expires=9")):
        assert (await site.request("GET", wrong, token=None)).status == 401

    site.clock.ahead = 25 * 3600
    assert (await site.request("GET", link, token=None)).status == 401
    assert (await site.request("GET", path)).status == 200
    site.clock.ahead = 8 * 24 * 3600
    await site.restart()
    await eventually(lambda: not list(site.state.glob("artifacts/*/*")))
    assert (await site.request("GET", path)).status == 404


async def test_a_second_file_of_one_name_replaces_nothing(daemon, model):
    for data in (b"one", b"one", b"two"):
        await daemon.say("", files=[{"name": "a.txt", "base64": base64.b64encode(data).decode()}])
    saved = {file.name: file.read_text() for file in daemon.state.glob("workspaces/*/*")}
    assert saved == {"a.txt": "one", "a-2.txt": "two"}
    assert "a-2.txt" in model.requests[-1].last


async def test_no_piece_of_a_secret_survives_a_cut(site):
    flood = {"a.py": "import os; print(os.environ['ONE'] * 9000)"}
    site.write_skill("kit", files=flood, header="metadata:\n  aidaemon/reveal: ONE")
    await site.start(f'{ALLOW}[skills.env.kit]\nONE = "XQZ1234567890"')
    before, _, after = (await result_of(site, run("a.py")))["stdout"].splitlines()
    assert (before + after).replace("[redacted]", "") == ""
