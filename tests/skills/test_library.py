import os
import shutil
import uuid
from contextlib import AsyncExitStack

import pytest

from aidaemon.core.people import OWNER, Actor
from aidaemon.skills.skillfile import MAX_SKILL_BYTES
from aidaemon.skills.sources import MAX_DEPTH, SHIPPED, builtin_folder
from tests.harness import opened


def save(path, name="bills", body="Do it."):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\nname: {name}\ndescription: Files invoices\n---\n{body}\n")
    return path


@pytest.fixture
def folder(home):
    (home / "skills").mkdir()
    return home / "skills"


@pytest.fixture
async def open_library(home, folder):
    async with AsyncExitStack() as stack:

        async def open_library(settings='dir = "skills"', watching=True):
            await stack.aclose()
            (home / "config.toml").write_text(f"[skills]\n{settings}")
            operations = opened("config.toml", "transient" if watching else "command")
            return (await stack.enter_async_context(operations)).library

        yield open_library


@pytest.fixture
async def library(open_library):
    return await open_library()


async def statuses(library):
    skills = (await library.catalog()).skills
    return {skill.name: skill.status for skill in skills if skill.source != "builtin"}


async def test_the_shipped_list_matches_the_folder(library):
    skills = (await library.catalog()).skills
    assert {str(skill.path.relative_to(builtin_folder())) for skill in skills} == SHIPPED
    assert {(s.source, s.status, s.problems) for s in skills} == {("builtin", "enabled", ())}


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("bills.md", "enabled"),
        ("Bills.MD", "enabled"),
        ("bills.md.txt", "enabled"),
        ("bills/SKILL.md", "enabled"),
        ("bills/skill.md", "enabled"),
        ("home/money/bills/SKILL.md", "enabled"),
        ("license-check.md", "enabled"),
        (os.fsdecode(b"caf\xe9.md"), "enabled"),
        ("README.md", None),
        ("README.zh-CN.md", None),
        ("README_zh.md", None),
        ("home/LICENSE.md", None),
        ("CHANGELOG.md", None),
        ("._bills.md", None),
        ("bills.md~", None),
        (".git/bills.md", None),
        ("node_modules/bills/SKILL.md", None),
    ],
    ids=ascii,
)
async def test_which_files_are_skills(library, folder, path, status):
    save(folder / path)
    assert await statuses(library) == ({"bills": status} if status else {})


async def test_the_files_of_a_skill_are_not_skills(library, folder):
    save(folder / "bills/SKILL.md")
    save(folder / "bills/references/forms.md", "forms")
    assert await statuses(library) == {"bills": "enabled"}


async def test_a_folder_too_deep_is_reported(library, folder):
    deepest = save(folder / ("d/" * MAX_DEPTH) / "bills.md").parent
    save(deepest / "deeper/lost.md", "lost")
    assert await statuses(library) == {"bills": "enabled", "deeper": "broken"}


async def test_links_are_followed_once(library, folder, home):
    save(home / "outside/bills/SKILL.md")
    (folder / "bills").symlink_to(home / "outside/bills")
    (folder / "twice").symlink_to(home / "outside")
    (folder / "tax.md").symlink_to(save(home / "notes/any.md", "tax"))
    (folder / "loop").symlink_to(folder)
    skills = (await library.catalog()).skills
    assert [skill.alias for skill in skills if skill.source != "builtin"] == ["bills", "tax"]


FAULTS = {
    "unclosed": (lambda path: path.write_text("---\nname: x\n"), "line 1: "),
    "too large": (lambda path: path.write_text("x" * (MAX_SKILL_BYTES + 1)), "over 1,000,000"),
    "dangling link": (lambda path: path.symlink_to("gone"), "its target"),
    "link to itself": (lambda path: path.symlink_to(path), "its target"),
    "pipe": (os.mkfifo, "not a regular file"),
}


@pytest.mark.parametrize(("spoil", "reason"), FAULTS.values(), ids=FAULTS)
async def test_a_broken_file_is_listed_and_harms_no_other(library, folder, spoil, reason):
    save(folder / "bills.md")
    spoil(folder / "bad.md")
    assert await statuses(library) == {"bad": "broken", "bills": "enabled"}
    assert reason in (await library.catalog()).get("bad").problems[0]


@pytest.mark.parametrize("locked", ["bills", "bills/SKILL.md"])
async def test_no_permission(library, folder, locked):
    save(folder / "bills/SKILL.md")
    assert await statuses(library) == {"bills": "enabled"}
    (folder / locked).chmod(0)
    if os.access(folder / locked, os.R_OK):
        pytest.skip("permissions don't bind this user")
    assert "Permission denied" in (await library.catalog()).get("bills").problems[0]
    (folder / locked).chmod(0o700)
    assert await statuses(library) == {"bills": "enabled"}


async def test_a_skill_answers_to_name_folder_and_id(library, folder):
    save(folder / "foo/SKILL.md", "Bar Tab")
    catalog = await library.catalog()
    skill = catalog.get(str(uuid.uuid5(uuid.NAMESPACE_URL, "aidaemon:skill:bar-tab")))
    assert all(catalog.get(name) is skill for name in ("foo", "BAR TAB", "bar_tab"))
    assert "both work" in skill.problems[0]


async def test_precedence(library, folder, home):
    winner = save(folder / "mine.md", "devops")
    save(home / ".claude/skills/devops/SKILL.md", "DevOps")
    skills = [s for s in (await library.catalog()).skills if s.header.slug == "devops"]
    assert [(skill.source, skill.status) for skill in skills] == [
        ("library", "enabled"),
        ("builtin", "shadowed"),
        ("personal", "shadowed"),
    ]
    assert str(winner) in skills[1].problems[-1]


@pytest.mark.parametrize("tool", [".agents", ".claude", ".jarvis"])
async def test_personal_skills_are_for_the_owner_in_private(open_library, home, tool):
    save(home / tool / "skills/bills.md")
    catalog = await (await open_library()).catalog()
    actors = (OWNER, Actor("owner", "owner", "team"), Actor("guest", "member"))
    assert [bool(catalog.seen_by(actor).find("bills")) for actor in actors] == [True, False, False]
    assert await statuses(await open_library("personal = false")) == {}


@pytest.mark.parametrize("watching", [True, False])
async def test_edits_are_seen_at_once_and_each_is_a_version(open_library, folder, watching):
    folder.rmdir()
    library = await open_library(watching=watching)
    assert await library.catalog() is await library.catalog()
    seen = []
    for body in ("one", "two", "two", "one"):
        save(folder / "home/bills/SKILL.md", body=body)
        seen.append((await library.catalog()).get("bills"))
    shutil.rmtree(folder / "home")
    assert await statuses(library) == {}
    assert [skill.version for skill in seen] == ["1", "2", "2", "3"]
    assert [await library.body(skill) for skill in seen] == ["one", "two", "two", "one"]


@pytest.mark.parametrize(("link", "target"), [("bills", "a/b"), ("bills.md", "a/b/SKILL.md")])
async def test_changes_behind_a_link_are_seen_at_once(library, folder, home, link, target):
    (folder / link).symlink_to(home / target)
    assert await statuses(library) == {"bills": "broken"}
    for version, body in enumerate(["one", "two"], 1):
        save(home / "a/b/SKILL.md", body=body)
        assert (await library.catalog()).get("bills").revision == version


async def test_an_edit_while_stopped_is_the_next_version(open_library, folder):
    versions = []
    for body in ("one", "one", "two"):
        save(folder / "bills.md", body=body)
        versions.append((await (await open_library()).catalog()).get("bills").version)
    assert versions == ["1", "1", "2"]


@pytest.mark.parametrize("where", [builtin_folder(), "skills"])
async def test_shipped_skills_in_the_library_are_listed_once(open_library, folder, where):
    (folder / "shipped").symlink_to(builtin_folder())
    library = await open_library(f'dir = "{where}"')
    catalog = await library.catalog()
    assert [skill.source for skill in catalog.skills] == ["builtin"] * len(SHIPPED)
    assert not any(map(library.can_remove, catalog.skills))
    assert not any(library.target_for(skill.name, catalog).exists() for skill in catalog.skills)


async def test_switched_off(open_library, folder):
    save(folder / "bills.md")
    library = await open_library('dir = "skills"\nenabled = false')
    assert (await library.catalog()).skills == ()


def save_needy(path, *needs):
    metadata = "".join(f"  aidaemon/{need}\n" for need in needs)
    path.write_text(f"---\nname: {path.stem}\ndescription: Needs\nmetadata:\n{metadata}---\nGo.\n")


async def test_the_last_problem_names_all_that_a_skill_lacks(library, folder, home):
    save_needy(folder / "needy.md", "env: NEEDY_KEY", f"read: {home}/in", f"write: {home}/out")
    why = (await library.catalog()).get("needy").problems[-1]
    assert all(need in why for need in ("NEEDY_KEY", f"{home}/in", f"{home}/out"))


async def test_a_nul_in_what_a_skill_needs_stops_no_other(library, folder):
    save(folder / "bills.md")
    save_needy(folder / "needy.md", r'read: "~no\0body/in"', r'programs: "fr\0ob"')
    assert await statuses(library) == {"bills": "enabled", "needy": "unavailable"}
