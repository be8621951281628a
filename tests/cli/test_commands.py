import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from aidaemon.core.channels import Button, Outgoing
from aidaemon.core.people import OWNER
from aidaemon.core.turns import Address, Incoming
from tests.fakes.model import Failure, Gate, call
from tests.harness import eventually


@pytest.fixture(params=["with a daemon", "without"])
async def either(request, site):
    return await site.start() if request.param == "with a daemon" else site


async def test_ask(either, model):
    model.will("**Paris**", Failure(401))
    answer = await either.cli("ask", "Capital", "of", "-", stdin="France?")
    assert (answer.code, answer.out, answer.err) == (0, "**Paris**\n", "")
    assert model.requests[0].last.startswith("Capital of France?")
    failure = await either.cli("ask", "again")
    assert (failure.code, failure.out) == (1, "")
    assert "provider.api_key" in failure.err
    assert len(model.requests[1].messages) == 2


async def test_ask_approves_only_when_told_to(daemon, model):
    removal = call("manage_skills", action="remove", name="devops")
    model.will(removal, removal, "Done.")
    assert "Add --yes" in (await daemon.cli("ask", "remove it")).err
    assert (await daemon.cli("ask", "--yes", "remove it")).out == "Done.\n"


@pytest.mark.slow
async def test_ask_outlives_the_daemon(site, model):
    gate = Gate()
    model.will(gate, "Still here.")
    await site.spawn()
    asking = asyncio.create_task(site.cli("ask", "hello"))
    await gate.reached.wait()
    await site.kill()
    assert (await asking).out == "Still here.\n"


async def test_chat_from_a_pipe(either, model):
    model.will("Looks good.", call("manage_skills", action="remove", name="devops"), "Removed.")
    said = await either.cli("chat", stdin="please review this PR\n\n/why\nremove it\n/approve\n")
    assert said.code == 0
    assert said.out.startswith("Looks good.\n")
    assert "- Code Review (version" in said.out
    assert said.out.endswith("Approved.\nRemoved.\n")


async def test_a_reply_waits_for_its_terminal_and_is_shown_once(daemon, model):
    model.will("While you were away.")
    await daemon.app.inbox.ask(Incoming(Address("terminal", "main"), OWNER, "hello"))
    await daemon.restart()
    assert (await daemon.cli("chat", stdin="hi\n")).out == "While you were away.\nok\n"
    assert (await daemon.cli("chat", stdin="hi\n")).out == "ok\n"


async def test_a_terminal_shows_only_the_buttons_that_a_notice_does_not_name(daemon):
    buttons = Button("Keep", "/keep 1"), Button("Undo", "/undo 1")
    notice, address = Outgoing("`/keep 1` keeps it.", buttons=buttons), Address("terminal", "main")
    await daemon.app.db.write(lambda db: daemon.app.delivery.enqueue(db, address, notice))
    said = await daemon.cli("chat", stdin="hi\n")
    assert "Undo: /undo 1" in said.out + said.err and "Keep:" not in said.out + said.err


@pytest.mark.parametrize("group", [(), ("skills",), ("service",)])
async def test_help_cuts_no_summary_off(site, group):
    listed = (await site.cli(*group, "--help")).out.partition("Commands:")[2]
    assert listed and "..." not in listed


async def test_a_wrong_name_gets_only_a_hint_that_helps(site):
    assert "Did you mean unit-testing?" in (await site.cli("skills", "show", "testing")).err
    assert (await site.cli("ask", "--project", "x", "hi")).err.endswith("with its path.\n")


async def test_skills(either):
    async def status():
        rows = (await either.cli("skills", "list", "--json")).json
        return next((row["status"] for row in rows if row["name"] == "Tea: Time"), None)

    made = await either.cli("skills", "new", "Tea: Time", "--triggers", "tea, oolong")
    assert Path(made.out.strip()) == either.library / "tea-time" / "SKILL.md"
    assert "exists already" in (await either.cli("skills", "new", "tea-time")).err
    assert "triggers: tea, oolong" in (await either.cli("skills", "show", "tea-time")).out
    await either.cli("skills", "disable", "tea time")
    assert (await either.cli("skills", "remove", "tea-time")).code == 1
    assert await status() == "disabled"
    assert "is enabled" in (await either.cli("skills", "enable", "tea-time")).out
    await either.cli("skills", "remove", "tea-time", "--yes")
    assert await status() is None


async def test_facts(either):
    await either.cli("facts", "add", "user", "name", "David")
    assert [fact["value"] for fact in (await either.cli("facts", "--json")).json] == ["David"]
    assert (await either.cli("facts", "forget", "name")).out.startswith("Forgot user / name.")


@pytest.mark.parametrize("command", ["run", "doctor"])
async def test_a_wrong_config_exits_78(site, command):
    site.configure('[skills]\nconfirm = "maybe"')
    result = await site.cli(command)
    assert result.code == 78
    assert f"{site.config_file}: skills.confirm is wrong" in result.out + result.err


async def test_doctor_on_a_healthy_site(site, model):
    model.default = lambda seen: call("report_ready") if seen.tools else "OK"
    result = await site.cli("doctor", "--json")
    levels = {finding["check"]: finding["level"] for finding in result.json}
    assert result.code == 0
    assert {levels[c] for c in ("config", "database", "skills", "provider", "tool calling")} == {
        "ok"
    }


async def test_doctor_names_each_problem(site):
    site.configure("[skils]")
    (site.write_skill("bad") / "SKILL.md").write_text("---\nname: bad\n")
    result = await site.cli("doctor")
    assert result.code == 1
    for said in ("Did you mean skills?", "bad/SKILL.md", "big did not call a tool"):
        assert said in result.out
    (site.state / "aidaemon.db").write_bytes(b"not a database" * 100)
    assert "left as it is" in (await site.cli("doctor")).out


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
async def test_asks_run_side_by_side_and_a_signal_stops_one(daemon, model, ending):
    gate = Gate()
    model.will(gate)
    slow = await daemon.exec("ask", "slow", stderr=asyncio.subprocess.DEVNULL)
    await gate.reached.wait()
    assert (await daemon.cli("ask", "quick")).out == "ok\n"
    assert '"quick"' in (await daemon.cli("ask", "/why")).out
    slow.send_signal(ending)
    await slow.wait()
    await eventually(lambda: not daemon.app.runner.under_way)


def test_the_shell_completes_commands():
    program = Path(sys.executable).with_name("aidaemon")
    asked = {"_AIDAEMON_COMPLETE": "complete_bash", "COMP_WORDS": "aidaemon skills pro"}
    environment = os.environ | asked | {"COMP_CWORD": "2"}
    offered = subprocess.check_output([program], env=environment, text=True)
    assert sorted(offered.split()) == ["procedures", "promote"]
