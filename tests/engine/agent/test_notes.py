"""What the model is told beside a result."""

import pytest

from aidaemon.core.people import Actor
from tests.fakes.model import call


async def result(site, tool, conversation=None, /, **arguments):
    site.model.will(call(tool, **arguments))
    await site.say("go", **conversation or {})
    return site.model.requests[-1].last


async def test_an_unknown_argument_is_named_with_the_nearest_known_one(daemon):
    said = await result(daemon, "read_file", path=".", ofset=3, zzz=1, nothing=None)
    assert said.startswith("No files.") and "nothing" not in said
    assert "`ofset` was ignored: read_file has no such argument. Did you mean offset?" in said
    assert "`zzz` was ignored: read_file has no such argument. It takes path, offset." in said
    said = await result(daemon, "read_file", file_path="a")
    assert said.startswith("Error: Wrong arguments") and "Did you mean path?" in said
    said = await result(daemon, "read_file", path=".", **{"https://a.example/x": 1})
    assert "was ignored" in said and "https://" not in said


async def test_an_argument_that_the_action_does_not_use_is_named(daemon):
    said = await result(daemon, "schedule", action="list", when="in 2m", name="", catch_up="once")
    assert said.endswith("schedules.\n\n[`when` was ignored: list takes no other argument.]")
    said = await result(daemon, "manage_skills", action="list", name="tea")
    assert said.endswith("[`name` was ignored: list takes query.]")
    assert "ignored" not in await result(daemon, "manage_skills", action="list", query="code")


@pytest.fixture
async def projects(site, home):
    for name in ("orders", "orders/docs", "hidden"):
        (home / name).mkdir()
    (home / "orders/a.txt").write_text("x")
    return await site.start(
        '[projects.orders]\npath = "~/orders"\nmembers = ["telegram:2"]\n'
        '[projects.docs]\npath = "~/orders/docs"\n[projects.hidden]\npath = "~/hidden"\n'
    )


async def test_a_failed_call_is_told_whose_path_it_named(projects, home):
    for tool, arguments in [
        ("read_file", {"path": f"{home}/orders/a.txt"}),
        ("write_file", {"path": "~/orders/new.txt", "content": ""}),
        ("terminal", {"command": 'cd "$HOME/orders" && cat a.txt'}),
    ]:
        said = await result(projects, tool, **arguments)
        assert "belongs to the project orders" in said and "`/project orders`" in said
    inside = {"project": "orders"}
    assert "/project docs" in await result(projects, "read_file", path=f"{home}/orders/docs/b")
    assert "/project hidden" in await result(projects, "read_file", inside, path=f"{home}/hidden")
    assert "belongs" not in await result(projects, "read_file", inside, path=f"{home}/orders/b")
    assert "belongs" not in await result(projects, "read_file", path=f"{home}/orders-old/a.txt")
    assert "belongs" not in await result(projects, "terminal", command=f"echo {home}/orders")


async def test_nobody_is_told_of_a_project_that_they_are_not_in(projects):
    roots = projects.app.projects.roots
    assert list(roots(Actor("p", "member", account="telegram:2"))) == ["orders"]
    assert not roots(Actor("p", "member", account="telegram:3"))
    assert not roots(Actor("owner", "owner", group="telegram:-1"))


async def test_a_path_that_only_a_job_has_is_explained(daemon):
    for path, advice in [
        ("/skills/pdf/forms.md", "read_execute_skill_file"),
        ("$SKILL_DIR/forms.md", "read_execute_skill_file"),
        ("/tmp/out.png", "gone when the job ends"),
        ("~/.tea/state", "HOME of its own"),
    ]:
        assert advice in await result(daemon, "read_file", path=path)
    await result(daemon, "write_file", path="tmp/a.txt", content="here")
    assert await result(daemon, "read_file", path=str(next(daemon.state.rglob("a.txt")))) == "here"
