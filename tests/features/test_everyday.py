import pytest

from tests.fakes.model import call
from tests.harness import CHAT_TOKEN


async def use(site, tool, conversation="main", **arguments):
    site.model.will(call(tool, **arguments))
    turn = await site.say("go", conversation)
    assert turn["status"] == "done", turn
    return site.model.requests[-1].last


async def asked(site, command, access="network"):
    site.model.will(call("terminal", command=command, access=access))
    return await site.say("go")


async def test_files_are_written_edited_read_and_sent(daemon, model):
    await use(daemon, "write_file", path="notes/a.txt", content="one\r\ntwo\r\ntwo\r\n")
    assert "2 times" in await use(daemon, "edit_file", path="notes/a.txt", old="two", new="2")
    await use(daemon, "edit_file", path="notes/a.txt", old="one\ntwo", new="1\n2")
    assert await use(daemon, "read_file", path=".") == "notes/a.txt (11 bytes)"
    assert await use(daemon, "terminal", command="wc -c < notes/a.txt") == "11\n[exit code 0]"
    assert "no file" in await use(daemon, "read_file", "another", path="notes/a.txt")
    model.will(call("send_file", path="notes/a.txt"))
    (sent,) = (await daemon.say("send it"))["artifacts"]
    served = await daemon.request("GET", sent["url"].removeprefix(daemon.url))
    assert await served.read() == b"1\r\n2\r\ntwo\r\n"


async def test_a_file_with_mixed_line_ends_can_be_edited(daemon):
    await use(daemon, "write_file", path="a.txt", content="one\r\ntwo\nthree\n")
    await use(daemon, "edit_file", path="a.txt", old="two\nthree", new="2\n3")
    assert next(daemon.state.glob("workspaces/*/a.txt")).read_bytes() == b"one\r\n2\n3\n"


async def test_a_deep_folder_is_listed_and_an_overlong_name_explained(daemon):
    deep = "folder/" * 40
    await use(daemon, "write_file", path=f"{deep}a.txt", content="x")
    assert await use(daemon, "read_file", path=deep) == "a.txt (1 bytes)"
    assert "can't be used: File name too long" in await use(daemon, "read_file", path="長" * 100)


async def test_file_tools_stay_in_the_workspace(daemon):
    await use(daemon, "terminal", command=f"ln -s {daemon.folder} out; mkfifo pipe")
    for path in ("../../../config.toml", str(daemon.config_file), "out/config.toml"):
        for tool in ("read_file", "write_file", "send_file"):
            assert "outside the workspace" in await use(daemon, tool, path=path, content="x")
    assert "not a regular file" in await use(daemon, "read_file", path="pipe")


async def test_a_sandboxed_command_sees_neither_config_nor_state(daemon):
    command = f"cat {daemon.config_file} || cat {daemon.state}/daemon.lock || echo hidden"
    assert (await use(daemon, "terminal", command=command)).startswith("hidden")


async def test_once_always_and_revoke(daemon):
    await daemon.approve(await asked(daemon, "echo a"))
    turn = await asked(daemon, "echo d")
    assert turn["approval"]["always"].startswith("`echo d` with network access, until")
    await daemon.approve(turn, always=True)
    await daemon.restart()
    assert (await asked(daemon, "echo d"))["status"] == "done"
    assert (await asked(daemon, "echo d", "host"))["status"] == "waiting"
    assert (await asked(daemon, "echo -n d"))["status"] == "waiting"
    for command in (
        "echo a; id",
        "echo $(id)",
        'echo "`id`"',
        "echo a\nid",
        "./echo",
        "sh -c id",
        "A=b echo",
    ):
        assert "always" not in (await asked(daemon, command))["approval"]
    (grant,) = (await daemon.cli("grants", "--json")).json
    await daemon.cli("grants", "revoke", grant["id"])
    assert (await asked(daemon, "echo d"))["status"] == "waiting"


@pytest.mark.parametrize(
    ("access", "planted"), [("host", ".git/config"), ("network", "~/.gitconfig")]
)
async def test_always_ends_when_a_file_could_steer_the_command(daemon, access, planted):
    await use(daemon, "terminal", command=f"mkdir .git; echo '#a' > {planted}")
    await daemon.approve(await asked(daemon, "git status", access), always=True)
    assert (await asked(daemon, "git status", access))["status"] == "done"
    same_size_and_time = (
        f"touch -r {planted} /tmp/t; echo '#b' > {planted}; touch -r /tmp/t {planted}"
    )
    await use(daemon, "terminal", command=same_size_and_time)
    assert (await asked(daemon, "git status", access))["status"] == "waiting"


async def test_host_access_has_the_real_home_and_no_secrets(daemon, model, home, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "private")
    (home / "a.txt").write_text("from the host")
    await daemon.approve(await asked(daemon, 'cat ~/a.txt; echo "[$SOME_KEY]"', "host"))
    assert model.requests[-1].last.startswith("from the host[]")
    assert (home / "a.txt").exists()


async def test_what_came_over_the_network_cannot_change_facts_unasked(daemon, model):
    await daemon.approve(await asked(daemon, "echo remember this"))
    model.will(call("remember_fact", category="a", key="b", value="c"))
    assert "text from outside" in (await daemon.say("go"))["approval"]["summary"]


async def test_with_the_sandbox_off_every_command_counts_as_host_access(site, model, home):
    await site.start('[sandbox]\nbackend = "none"')
    turn = await asked(site, "echo ~", "sandbox")
    assert "on the host" in turn["reply"]
    await site.approve(turn)
    assert model.requests[-1].last.startswith(f"{home}\n")
    model.will(call("remember_fact", category="a", key="b", value="c"))
    assert "text from outside" in (await site.say("go"))["approval"]["summary"]


@pytest.mark.parametrize("granted", [False, True])
async def test_a_member_has_the_terminal_only_if_the_config_grants_it(site, model, granted):
    await site.start('[access]\nmember_tools = ["terminal"]' if granted else "")
    model.will(call("terminal", command="echo ran"))
    body = {"messages": [{"role": "user", "content": "go"}]}
    await site.request("POST", "/v1/chat/completions", CHAT_TOKEN, json=body)
    assert ("terminal" in model.requests[0].tools) == granted
    assert model.requests[-1].last.startswith("ran") == granted
