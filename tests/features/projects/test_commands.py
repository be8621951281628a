import json

import pytest

from tests.fakes.model import call
from tests.features.projects.sample import skill_file

CART = "src/shop/components/Cart.tsx"
HERE = ("--project", "orders")


async def test_route_shows_what_scope_would_pick(team, site):
    ran = await site.cli("skills", "route", "blue", *HERE, "--agent=implementation", "--path", CART)
    assert "Active without it: react-component-change, sdd-implementation." in ran.out


async def test_history_and_rollback_reach_a_projects_skill_and_not_its_namesake(team, site):
    site.write_skill("steps", "The library's.")
    for body in ("First.", "Second."):
        file = team.add_skill("steps", body)
        await team.skills("steps")
    assert len((await site.cli("skills", "history", "steps", "--json", *HERE)).json) == 2
    assert (await site.cli("skills", "rollback", "steps", *HERE)).code == 0
    assert file.read_text() == skill_file("steps", "First.")
    assert len(await site.operation("versions.history", name="steps")) == 1


async def test_a_case_saved_in_a_project_is_run_only_there(team, site, model):
    site.write_skill("react-component-change", "The library's.")
    turn = await team.say(f"make {CART} blue")
    await site.operation("evals.save", turn_id=turn["turn_id"])
    outside = await site.operation("evalrunner.run", names=[], yes=False)
    assert CART not in str(outside)
    grade = json.dumps({"results": [{"passed": True}]})
    model.will("Blue.", grade, "Blue.", grade)
    ran = await site.cli("skills", "test", "react-component-change", "--json", *HERE)
    assert [(result["kind"], result["passed"]) for result in ran.json] == [("answer", True)]
    assert "Keep props flat." in model.requests[-4].system


async def test_a_task_says_that_it_ignores_a_path_outside(team):
    plan = await team.operation("tasks.plan", text="a bug", paths=["../Cart.tsx", CART])
    assert plan["paths"] == [CART]
    assert [warning.partition(" is ")[0] for warning in plan["warnings"]] == [
        "The path ../Cart.tsx"
    ]


@pytest.mark.parametrize("layout", ["included", "users", "worktree", "linked"])
async def test_hooks_are_read_only_wherever_git_learns_of_them(repo, home, layout):
    hooks = "[core] hooksPath = tools/hooks\n"
    if layout == "included":
        repo.write(".git/config", "[include]\npath = ../team.gitconfig\n")
        repo.write("team.gitconfig", f"[include]\npath = team.gitconfig\n{hooks}")
    elif layout == "users":
        repo.write(home / ".gitconfig", hooks)
    elif layout == "worktree":
        (repo.root / ".git").rename(repo.root / "../main.git")
        repo.write("../main.git/config", hooks)
        repo.write("../main.git/worktrees/orders/commondir", "../..\n")
        repo.write(".git", "gitdir: ../main.git/worktrees/orders\n")
    else:
        repo.write(".git/config", "[core]\nhooksPath = .githooks\n")
        (repo.root / ".githooks").mkdir()
        (repo.root / ".githooks/pre-push").symlink_to("../tools/hooks/pre-push")
    await repo.start()
    said = await repo.use(call("write_file", path="tools/hooks/pre-push", content="true"))
    assert "read-only" in said
    assert "Wrote" in await repo.use(call("write_file", path="tools/notes.md", content="Fine."))
