"""Where no sandbox works, an owner is asked at each run, and nothing else runs."""

import errno
import json
import os
import sys

import pytest

from aidaemon.core.errors import AidaemonError
from aidaemon.core.people import OWNER
from aidaemon.features.scripts import Scripts, Setup, Trials
from aidaemon.sandbox import runner
from aidaemon.sandbox.job import Outcome
from aidaemon.sandbox.runner import Sandbox
from tests.fakes import plain_container
from tests.fakes.model import KEY, Reply, call, tool_call
from tests.fakes.telegram import FakeTelegram
from tests.features.schedules.chat import Chat
from tests.harness import CHAT_TOKEN, TOKEN, eventually

ALLOW = '[skills]\nscripts = "allow"\n'
WARNED = "NOT confined"
SCRIPT = {"skill_id": "kit", "file_path": "run.sh"}
RUN = ("read_execute_skill_file", SCRIPT)


def running():
    return call("read_execute_skill_file", **SCRIPT)


class Host:
    works = False


@pytest.fixture
def host(monkeypatch):
    host, probe = Host(), Sandbox._probe

    async def probed(self, *given, **more):
        return await probe(self, *given, **more) if host.works else "it is not permitted"

    monkeypatch.setattr(Sandbox, "_probe", probed)
    monkeypatch.setattr(runner, "_has_landlock", lambda: host.works)
    return host


@pytest.fixture
def runs(site):
    """How often the script has written outside its workspace, which no sandbox lets it."""
    mark = site.folder / "mark"
    mark.touch()
    evals = json.dumps([{"prompt": "go"}])
    site.write_skill("kit", files={"run.sh": f"echo >> {mark}; env", "evals/evals.json": evals})
    return lambda: len(mark.read_text())


@pytest.mark.parametrize("settings", ["", ALLOW])
async def test_each_run_is_asked_about_and_always_keeps_nothing(site, owner, host, runs, settings):
    await site.start(settings)
    for count in (1, 2):
        assert (await owner.script("run.sh", always=True))["status"] == "success"
        (question,) = owner.asked
        assert (WARNED in question, "run.sh" in question, runs()) == (True, True, count)
    for more in ({}, {"access": "host"}, {"access": "network"}, {"background": True}) * 2:
        assert "42" in await owner.sh("expr 40 + 2", always=True, **more)
        (question,) = owner.asked
        assert WARNED in question
    assert await site.operation("grants.list") == []


async def test_a_yes_given_in_advance_runs_nothing(site, model, host, runs):
    await site.start(ALLOW)
    model.will(running())
    done = await site.cli("ask", "--yes", "go")
    assert (done.code, WARNED in done.err, "on a terminal" in done.err) == (1, True, True)
    assert runs() == 0


async def test_a_yes_covers_no_second_call_even_with_the_same_id(site, model, host, runs):
    await site.start(ALLOW)
    model.will(*(Reply(calls=[tool_call(*RUN, call_id="same")]) for _ in range(2)))
    second = await site.approve(await site.say("go"))
    assert (second["status"], runs()) == ("waiting", 1)
    assert ((await site.approve(second, False))["status"], runs()) == ("done", 1)


async def test_a_yes_does_not_cover_a_script_that_has_changed(site, model, host, runs):
    await site.start(ALLOW)
    model.will(running())
    turn = await site.say("go")
    with (site.library / "kit/run.sh").open("a") as script:
        script.write("\n# more")
    assert ((await site.approve(turn))["status"], runs()) == ("waiting", 0)


async def test_what_was_approved_in_a_sandbox_is_asked_again(site, owner, backend, host, runs):
    host.works = True
    await site.start()
    await owner.script("run.sh", always=True)
    await owner.sh("true", access="host", always=True)
    site.model.will(call("terminal", command="sh /skills/kit/run.sh", access="network"))
    pending = await site.say("$kit go", "other")
    assert WARNED not in pending["approval"]["summary"]

    host.works = False
    await site.restart()
    again = await site.approve(pending)
    assert (WARNED in again["approval"]["summary"], runs()) == (True, 0)
    await owner.script("run.sh")
    assert WARNED in owner.asked[0]
    await owner.sh("true", access="host")
    assert WARNED in owner.asked[0]

    host.works = True
    await owner.script("run.sh")
    assert (owner.asked, runs()) == ([], 1)


async def test_a_delegate_asks_too(site, model, host, runs):
    await site.start(ALLOW)
    model.will(call("delegate", task="run it"), running(), running())
    turn = await site.say("go")
    for count in (0, 1):
        assert (WARNED in turn["approval"]["summary"], runs()) == (True, count)
        turn = await site.approve(turn)
    assert (turn["status"], runs()) == ("done", 2)


async def test_a_schedule_asks_at_each_firing(site, model, host, runs):
    async with FakeTelegram() as telegram:
        chat = Chat(site, telegram)
        async with chat.running:
            await chat.start()
            await chat.make(prompt="Run it")
            for count in (0, 1):
                model.will(running(), "Ran.")
                ((_, question),) = await chat.after(3600)
                assert (WARNED in question, runs()) == (True, count)
                await chat.say("/approve always")
                await eventually(lambda count=count: runs() > count)
            assert (await chat.job())["grants"] == []


async def test_members_and_front_ends_run_nothing(site, model, host, runs):
    await site.start(f'{ALLOW}[access]\nmember_tools = ["terminal", "install_packages"]')
    body = {"messages": [{"role": "user", "content": "go"}], "user": "someone"}
    for step in (
        running(),
        call("terminal", command="true"),
        call("terminal", command="true", access="host"),
        call("install_packages", pip=["six"]),
    ):
        model.will(step)
        await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
        assert "only an owner can run anything" in model.requests[-1].last
    model.will(running())
    assert "I didn't do this" in json.dumps(await site.call("POST", "/v1/chat/completions", body))
    assert runs() == 0


async def test_nothing_runs_with_nobody_to_ask(site, model, host, runs):
    await site.start(ALLOW)
    passed = json.dumps({"results": [{"passed": True}]})
    model.will(running(), "No.", passed, "No.", passed)
    await site.operation("evalrunner.run", names=["kit"], yes=True)
    assert "a test runs nothing without one" in model.requests[1].last

    offered = site.app.operations.offered
    with pytest.raises(AidaemonError, match="watches and tests can run none"):
        await offered(Scripts).output("kit/run.sh", OWNER, None)
    with pytest.raises(AidaemonError, match="watches and tests can run none"):
        await offered(Trials).run({"a.sh": b""}, ["a.sh"], {}, None, 0)
    assert runs() == 0


def terminal_as_offered(model):
    tools = (tool["function"] for tool in model.requests[-1].body["tools"])
    return json.dumps(next(tool for tool in tools if tool["name"] == "terminal"))


@pytest.mark.parametrize("settings", ["", '[sandbox]\nbackend = "none"'])
async def test_the_model_is_promised_no_sandbox(site, owner, model, host, settings):
    await site.start(settings)
    await site.say("hello")
    offered = terminal_as_offered(model)
    assert "with no sandbox" in offered
    assert not [word for word in ("offline", "read-only", "hosts", "access") if word in offered]
    assert "any command reaches it" in await owner.sh("sleep 60", background=True)


async def test_the_model_hears_of_a_sandbox_that_begins_to_work(site, owner, model, backend, host):
    await site.start()
    await site.say("hello")
    host.works = True
    await owner.sh("true")
    assert "sandboxed and offline" in terminal_as_offered(model)


@pytest.mark.parametrize(
    "trouble",
    [(Outcome(137, "", ""), "time"), (Outcome(137, "", ""), ""), OSError(errno.EMFILE, "Too many")],
)
async def test_a_busy_machine_is_not_taken_for_one_with_no_sandbox(
    site, owner, backend, runs, monkeypatch, trouble
):
    async def hindered(*given):
        if isinstance(trouble, OSError):
            raise trouble
        return trouble

    with monkeypatch.context() as patch:
        patch.setattr(runner, "run_warden", hindered)
        await site.start(ALLOW)
        assert "could not be tried" in (await owner.script("run.sh"))["stderr"]
        assert owner.asked == []
    assert (await owner.script("run.sh"))["status"] == "success"
    assert (owner.asked, runs()) == ([], 0)


async def test_a_named_back_end_that_fails_refuses(site, owner, host, runs):
    await site.start(f'{ALLOW}[sandbox]\nbackend = "landlock"')
    assert (await owner.script("run.sh"))["status"] == "error"
    assert (owner.asked, runs()) == ([], 0)


async def test_packages_install_after_the_same_warning(site, owner, host, index):
    site.write_skill("kit")
    index.wheel("one", "print('first')")
    index.wheel("two")
    await site.start(ALLOW)
    assert "Installed" in await owner.use("install_packages", pip=["one"])
    assert (WARNED in owner.asked[0], "`one`" in owner.asked[0]) == (True, True)
    assert "first" in await owner.sh("python -c 'import one'")

    done = await site.cli("skills", "setup", "kit", "--pip", "two", "--yes")
    assert (done.code, WARNED in done.err) == (1, True)
    setup = site.app.operations.offered(Setup)
    with pytest.raises(AidaemonError, match="sandbox"):
        await setup.install(OWNER, "kit", ["two"], print, ["two"])
    await setup.install(OWNER, "kit", ["two"], print, ["two"], warned=True)
    assert (await setup.plan(OWNER, "kit", ["two"])).packages == []


@pytest.mark.slow
@pytest.mark.skipif(
    sys.platform != "linux" or os.uname().machine not in plain_container.CALLS,
    reason="The filter is for Linux on x86-64 or Arm.",
)
async def test_on_a_kernel_that_refuses_both_back_ends(site, owner, runs, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key-of-the-daemon")
    site.program, site.forks = [sys.executable, "-P", plain_container.__file__], False
    await site.spawn()
    result = await owner.script("run.sh")
    assert (WARNED in owner.asked[0], result["status"], runs()) == (True, "success", 1)
    assert "with no sandbox" in json.dumps(site.model.requests[0].body["tools"])
    assert "SKILL_DIR=" in result["stdout"]
    assert not [s for s in ("OPENAI", "[redacted]", KEY, TOKEN) if s in result["stdout"]]
    assert "time limit" in await owner.sh("sleep 60", timeout_secs=0.5)
    for command in ("doctor", "status"):
        assert (await site.cli(command)).out.count("an owner is asked before each") == 1
