"""What an attempt at a case is given, and that nothing of it stays."""

import asyncio
import json
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.console.client import Client
from tests.fakes.model import Failure, Gate, call
from tests.harness import eventually

PASSED = json.dumps({"results": [{"passed": True}]})
SCRIPT = {"skill_id": "brew", "file_path": "pour.sh"}
TABLES = (
    *("turns", "steps", "turn_search", "conversations", "activations"),
    *("approvals", "outbox", "grants"),
)


@pytest.fixture(autouse=True)
def brew(site):
    files = {
        "evals/evals.json": json.dumps([{"prompt": "/new oolong", "files": ["evals/a.txt"]}]),
        "evals/a.txt": "abc",
        "pour.sh": "ls -A ~; touch ~/kept; echo tea > cup.txt",
    }
    site.write_skill("brew", "Steep.", files=files)


async def run(site, yes=False):
    (result,) = await site.operation("evalrunner.run", names=["brew"], yes=yes)
    return result


def leftovers(site):
    with closing(sqlite3.connect(site.state / "aidaemon.db")) as db:
        rows = [table for table in TABLES if db.execute(f"SELECT 1 FROM {table}").fetchone()]
    patterns = ("test-*", "workspaces/*", "homes/*", "artifacts/*")
    return rows + [path for pattern in patterns for path in site.state.glob(pattern)]


async def test_it_is_told_only_the_skill_and_has_only_the_tools_that_leave_nothing(daemon, model):
    daemon.write_skill("other", "Always rhyme.", header="always: true")
    model.will(call("remember_fact", key="dog", value="Rex"), "Noted.")
    await daemon.say("My dog is Rex")
    model.will(call("remember_fact", key="cat", value="Tom"), "Done.", PASSED, "Hm.", PASSED)
    assert (await run(daemon))["passed"]
    first, second, _, without, _ = model.requests[2:]
    assert (first.active, without.active) == (["brew"], [])
    assert first.system.endswith("Its files: pour.sh")
    assert [m["content"] for m in first.messages[1:]] == [
        "/new oolong\n\n[Attached, now in the workspace: a.txt]"
    ]
    for seen in (first, without):
        assert not [word for word in ("Rex", "rhyme", "Available Skills") if word in seen.text]
        assert set(seen.tools) - {"web_search"} == {
            *("read_execute_skill_file", "terminal", "web_fetch"),
            *("read_file", "write_file", "edit_file"),
        }
    assert 'no tool "remember_fact"' in second.last


async def test_yes_lets_scripts_run_this_once_in_a_home_that_is_thrown_away(daemon, model):
    for _ in range(2):
        model.will(call("read_execute_skill_file", **SCRIPT), "Poured.", PASSED, "No.", PASSED)
        assert (await run(daemon, yes=True))["passed"]
        ran, graded = model.requests[-4:-2]
        assert (json.loads(ran.last)["status"], json.loads(ran.last)["stdout"]) == ("success", "")
        assert "Called read_execute_skill_file" in graded.last
        assert "Answer: Poured.\n\nFiles made: ['cup.txt']" in graded.last
    model.will(call("read_execute_skill_file", **SCRIPT))
    assert "Add --yes" in (await run(daemon))["detail"]
    assert leftovers(daemon) == []


async def test_of_standing_grants_only_those_for_scripts_carry_over(daemon, model):
    online = {"command": "true", "access": "network"}
    for step in (call("read_execute_skill_file", **SCRIPT), call("terminal", **online)):
        model.will(step, "Done.")
        await daemon.approve(await daemon.say("go"), always=True)
    assert len(await daemon.operation("grants.list")) == 2
    model.will(call("read_execute_skill_file", **SCRIPT), "Done.", PASSED)
    model.will(call("terminal", **online), "Done.", PASSED)
    assert (await run(daemon))["passed"]
    assert json.loads(model.requests[-5].last)["status"] == "success"
    assert "this was not done" in model.requests[-2].last


async def test_other_questions_are_denied_even_with_yes_and_nobody_is_asked(daemon, model):
    on_host = {"command": "true", "access": "host"}
    model.will(call("terminal", **on_host), "Denied.", PASSED, "No.", PASSED)
    assert (await run(daemon, yes=True))["passed"]
    assert "Result: The owner said no" in model.requests[2].last
    assert leftovers(daemon) == []


async def test_a_model_that_fails_is_not_graded(daemon, model):
    model.will(Failure(400, "out of credit"))
    assert "out of credit" in (await run(daemon))["detail"]
    assert len(model.requests) == 1
    assert leftovers(daemon) == []


async def test_neither_the_console_nor_the_statistics_show_it(daemon, model):
    await (console := Client(daemon)).sign_in()
    model.will(gate := Gate(), PASSED, "No.", PASSED)
    running = asyncio.create_task(run(daemon))
    await gate.reached.wait()
    for page in ("turns", "chat", "chat?channel=test"):
        assert await console.status("GET", page) == 200
        assert "oolong" not in console.text
    gate.open()
    assert (await running)["passed"]
    assert 'channel="test"' not in await (await daemon.request("GET", "/metrics")).text()


@pytest.mark.parametrize("served", [True, False])
async def test_ctrl_c_stops_it_and_leaves_nothing(site, model, served):
    if served:
        await site.start()
    model.will(gate := Gate())
    command = await site.exec("skills", "test", "brew")
    await gate.reached.wait()
    command.send_signal(signal.SIGINT)
    assert await command.wait() != 0
    await eventually(lambda: not leftovers(site))
    assert len(model.requests) == 1


async def test_a_restart_ends_it(daemon, model):
    model.will(gate := Gate())
    running = asyncio.create_task(run(daemon))
    await gate.reached.wait()
    await daemon.restart()
    assert "Run it again" in (await running)["detail"]
    assert (leftovers(daemon), len(model.requests)) == ([], 1)


async def test_after_a_crash_it_is_cleared_away_and_not_run_again(site, model):
    await site.spawn()
    model.will(call("write_file", path="b.txt", content="b"), gate := Gate())
    running = asyncio.create_task(site.cli("skills", "test", "brew"))
    await gate.reached.wait()
    await site.kill()
    assert (await running).code == 1
    assert "turns" in leftovers(site)
    await site.start()
    await eventually(lambda: not leftovers(site))
    assert len(model.requests) == 2
