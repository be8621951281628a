import asyncio
import shutil

import pytest

from aidaemon.core.errors import Conflict
from tests.fakes.model import call
from tests.features.projects.sample import FILES, skill_file

MANIFEST = ".jarvis/skills/react-component-change/skill.yaml"


async def test_the_first_source_wins_and_each_shadowed_skill_says_by_what(repo, site, home):
    files = [
        repo.add_skill("refactor"),
        repo.add_skill("refactor", folder=".jarvis/skills"),
        repo.write("documentation/SKILL_refactor.md", "As the wiki says."),
        repo.add_skill("refactor", folder=".agents/skills"),
        repo.add_skill("refactor", folder=".claude/skills"),
        site.write_skill("refactor") / "SKILL.md",
    ]
    repo.add_skill("refactor", folder=home / ".claude/skills")
    await repo.start()
    rows = await repo.skills("refactor")
    assert [row["source"] for row in rows] == [
        *("project", "project", "docs", "project-common", "project-common"),
        *("library", "builtin", "personal"),
    ]
    assert [row["shadowed_by"] for row in rows] == [None, *[str(files[0])] * 7]
    for file in files:
        (winner,) = (row for row in await repo.skills("refactor") if row["status"] == "enabled")
        assert winner["path"] == str(file)
        shutil.rmtree(file.parent) if file.name == "SKILL.md" else file.unlink()
    assert [row["status"] for row in await repo.skills("refactor")] == ["enabled", "shadowed"]


async def test_both_formats_give_name_version_and_scope(team):
    (react,), (orders,) = (
        await team.skills("react-component-change"),
        await team.skills("orders-endpoint"),
    )
    assert (react["format"], react["version"], react["problems"]) == ("skill.yaml", "1", [])
    assert react["description"] == "Change a React component"
    assert (orders["format"], orders["version"], orders["problems"]) == ("SKILL.md", "2", [])
    assert orders["applies_to"] == {
        "agents": ["implementation"],
        "kinds": ["feature", "change"],
        "stacks": ["kotlin"],
        "paths": ["src/**/api/**"],
    }
    (document,) = await team.skills("migrations")
    assert (document["source"], document["format"]) == ("docs", "document")
    assert document["path"] == str(team.root / "documentation/SKILL_migrations.md")


@pytest.mark.parametrize("folder", [".jarvis", ".agents", ".claude"])
async def test_a_personal_skill_adds_a_name_and_is_marked(repo, home, model, folder):
    repo.write(
        home / folder / "skills/mine/skill.yaml", "title: My way\nappliesTo: {kinds: [docs]}"
    )
    repo.write(home / folder / "skills/mine/instructions.md", "Short sentences.")
    await repo.start()
    turn = await repo.say("go", kind="docs")
    assert [skill["name"] for skill in turn["skills"] if skill.get("personal")] == ["mine"]
    assert "- mine: My way (personal)" in model.requests[0].system
    assert "mine (version 1, personal)" in await repo.site.reply("/why")


async def test_namesakes_keep_their_own_text_revisions_and_switches(repo, site, model):
    site.write_skill("deploy", "The library's way.")
    repo.add_skill("deploy", "The team's way.")
    await repo.start()
    for _ in range(2):
        inside, outside = await repo.say("$deploy"), await site.say("$deploy", "other")
    assert inside["skills"][0]["id"] == outside["skills"][0]["id"]
    assert ["team's way" in seen.system for seen in model.requests] == [True, False] * 2
    assert len(await repo.operation("versions.history", name="deploy")) == 1
    assert len(await site.operation("versions.history", name="deploy")) == 1
    await repo.operation("skills.set_enabled", name="deploy", enabled=False)
    assert (await repo.skills("deploy"))[0]["status"] == "disabled"
    assert (await site.operation("skills.show", name="deploy"))["status"] == "enabled"
    model.will(call("manage_skills", action="list", query="orders endpoint release"))
    await site.say("what is there?", "other")
    assert "orders-endpoint" not in model.requests[-1].text


async def test_a_catalog_lasts_until_a_skill_changes(team, model):
    library = team.site.app.library
    before = await library.catalog("orders")
    team.write("README.md", "Hello")
    assert await library.catalog("orders") is before
    team.write(MANIFEST.replace("skill.yaml", "instructions.md"), "Keep props few.")
    await team.say("$react-component-change")
    assert "Keep props few." in model.requests[0].system


async def test_the_list_says_which_skills_reached_an_agent(team):
    await team.say("go", paths=["src/main/api/Orders.kt"])
    rows = await team.operation("skills.list")
    assert {row["name"] for row in rows if row["last_used"]} == {
        "orders-endpoint",
        "sdd-implementation",
    }


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        (".jarvis/project.yaml", "knowledge: [", "line 1: "),
        (".jarvis/project.yaml", "knowledge: {maxSkills: many}", "whole number"),
        (".jarvis/project.yaml", "knowledge: {maxSkils: 1}", "Did you mean maxSkills?"),
        (".jarvis/project.yaml", "knowledge: {split: {skills: -1}}", "such as 0.4"),
        (".jarvis/project.yaml", "knowledge: {sources: [wiki]}", "wiki does not exist"),
        (".jarvis/project.yaml", "knowledge: {sources: {path: src, skills: '[a'}}", "not closed"),
        (".jarvis/project.yaml", "- " * 2000, "not YAML"),
        (".jarvis/workflows/odd.yaml", "steps: [{agent: test}]", "needs an `agent` and a `prompt`"),
        (".claude/skills/a/SKILL.md", skill_file("a", paths="src/{x"), "not closed"),
        (".claude/skills/a/SKILL.md", skill_file("a", kinds="chore"), "is no kind"),
        (".claude/skills/a/SKILL.md", skill_file("a", kind="fix"), "Did you mean kinds?"),
        (".jarvis/skills/a/skill.yaml", "id: a", "no instructions.md"),
        (".claude/skills/notes/todo.md", "Later", "is no skill"),
    ],
    ids=lambda value: value[:30],
)
async def test_bad_input_is_reported_by_file_and_the_rest_works(repo, model, path, text, said):
    file = repo.write(path, text)
    await repo.start()
    (problem,) = (await repo.operation("projectoverview.show"))["problems"]
    assert problem.startswith(f"{file.parent if 'notes' in path else file}: ")
    assert said in problem
    assert any(problem in row["problems"] for row in await repo.operation("skills.list"))
    await repo.say("go", paths=["src/main/api/Orders.kt"])
    assert model.requests[0].active == ["orders-endpoint", "sdd-implementation"]


async def test_a_missing_folder_stops_only_its_own_project(repo, site):
    await repo.start('[projects.gone]\npath = "gone"')
    turn = await site.say("hello", project="gone")
    assert turn["status"] == "failed"
    assert f"{site.folder / 'gone'}: " in turn["reply"]
    assert "projects.gone.path" in await site.reply("/project gone")
    assert (await repo.say("hello"))["status"] == "done"
    repo.add_skill("late", folder=site.folder / "gone/.claude/skills")
    assert (await site.say("$late", project="gone"))["skills"][0]["name"] == "late"


async def test_nothing_outside_the_repository_is_read_through_it(repo, site, model):
    secret = repo.write(site.folder / "outside/SKILL.md", skill_file("outside", "hush-hush"))
    (repo.root / ".claude/skills/outside").symlink_to(secret.parent)
    (repo.root / ".jarvis/standards/STD-REACT-2.md").symlink_to(secret)
    (repo.root / "documentation/SKILL_out.md").symlink_to(secret)
    (repo.root / MANIFEST).with_name("instructions.md").unlink()
    (repo.root / MANIFEST).with_name("instructions.md").symlink_to(secret)
    repo.write(".jarvis/project.yaml", FILES[".jarvis/project.yaml"] + "    - ../outside\n")
    await repo.start()
    await repo.say("$outside $out $react-component-change outside skill")
    assert "hush-hush" not in model.requests[0].text
    assert len((await repo.operation("projectoverview.show"))["problems"]) == 5


async def test_one_set_linked_for_several_tools_is_listed_once(repo):
    (repo.root / ".claude/skills/release").symlink_to("../../.agents/skills/release")
    await repo.start()
    assert len(await repo.skills("release")) == 1
    assert (await repo.operation("projectoverview.show"))["problems"] == []


async def test_our_settings_win_and_may_be_saved_by_any_editor(repo):
    text = "```yaml\r\nstacks: Go, Node.js\r\nknowledge:\r\n\xa0\xa0max_skills: 1\r\n```"
    repo.write(".aidaemon/project.yaml", text.encode("utf-16"))
    await repo.start()
    row = await repo.operation("projectoverview.show")
    assert (row["stacks"], row["max_skills"], row["documents"]) == (["go", "node"], 1, 0)


async def test_a_skill_with_a_title_and_no_text_stops_no_message(team, model):
    team.write(".jarvis/skills/stub/skill.yaml", "title: To be written")
    team.write(".jarvis/skills/stub/instructions.md", "")
    assert (await team.say("prune my orchard"))["status"] == "done"
    assert (await team.say("use $stub"))["status"] == "done"
    assert "stub" in model.requests[-1].active


async def test_a_source_that_links_to_itself_is_reported(repo):
    shutil.rmtree(repo.root / "documentation")
    (repo.root / "documentation").symlink_to("documentation")
    await repo.start()
    (problem,) = (await repo.operation("projectoverview.show"))["problems"]
    assert "The source documentation does not exist" in problem


async def test_a_teams_skill_is_available_as_soon_as_what_it_needs_is_there(team, home):
    needs = f"metadata:\n  aidaemon/read: {home}/data"
    team.write(".jarvis/skills/needy/SKILL.md", f"---\nname: needy\n{needs}\n---\nRead it.")
    assert (await team.skills("needy"))[0]["status"] == "unavailable"
    (home / "data").mkdir()
    assert (await team.skills("needy"))[0]["status"] == "enabled"


async def test_of_two_changes_at_once_the_second_is_refused(team, site):
    library, file = site.app.library, team.add_skill("rules")
    skill = (await library.catalog("orders")).get("rules")
    # The first change then waits for a scan, and the second catches up with it.
    team.add_skill("unrelated")
    texts = [skill_file("rules", body) for body in ("One way.", "Another way.")]
    first, second = await asyncio.gather(
        *(library.change(skill, text.encode(), "owner") for text in texts), return_exceptions=True
    )
    assert isinstance(second, Conflict)
    assert (first.revision, file.read_text()) == (2, texts[0])
