import asyncio
from contextlib import AsyncExitStack

import pytest

from aidaemon.core.errors import Conflict, Forbidden, InvalidInput, NotFound, StorageError
from aidaemon.core.people import OWNER, Actor
from aidaemon.engine.skills import UsableSkills
from aidaemon.features.library import Skills
from aidaemon.settings import load_config
from tests.harness import opened

BILLS = "---\nname: Bills\ndescription: Files invoices\ntriggers: pay\n---\nDo it.\n"
MEMBER = Actor("guest", "member")


@pytest.fixture
def folder(home):
    (home / "skills").mkdir()
    return home / "skills"


@pytest.fixture
async def restart(home, folder):
    async with AsyncExitStack() as stack:

        async def restart(settings=""):
            await stack.aclose()
            (home / "config.toml").write_text(f'[skills]\ndir = "skills"\n{settings}')
            app = await stack.enter_async_context(opened("config.toml"))
            return app.operations.offered(Skills)

        yield restart


@pytest.fixture
async def skills(restart):
    return await restart()


async def test_every_change_survives_a_restart(skills, restart, folder):
    await skills.write(OWNER, "", BILLS)
    await skills.set_enabled(OWNER, "bills", False)
    skills = await restart()
    with pytest.raises(Conflict, match="disabled"):
        await UsableSkills(skills.library).usable(OWNER, "bills")
    await skills.set_enabled(OWNER, "bills", True)
    (folder / "bills/form.txt").write_text("A form")
    skills = await restart()
    page = await skills.show(MEMBER, "bills")
    assert (page.status, page.version, page.text, page.files) == (
        "enabled",
        "1",
        BILLS,
        ["form.txt"],
    )
    said = await skills.remove(OWNER, "bills")
    (kept,) = load_config("config.toml").state_dir.rglob("form.txt")
    assert str(kept.parent) in said
    with pytest.raises(NotFound):
        await (await restart()).show(OWNER, "bills")


async def test_writing_again_is_a_new_version_of_the_same_file(skills, folder):
    (folder / "mine.md").write_text(BILLS)
    await skills.set_enabled(OWNER, "bills", False)
    assert "Replace the library skill Bills (1)" in await skills.preview_write(OWNER, "", BILLS)
    with pytest.raises(Conflict, match="exists already"):
        await skills.write(OWNER, "", BILLS, replace=False)
    row = await skills.write(OWNER, "", BILLS + "Twice.")
    assert (row.path, row.version, row.status) == (str(folder / "mine.md"), "2", "enabled")


async def test_writes_at_the_same_time_each_get_a_version(skills):
    rows = await asyncio.gather(*(skills.write(OWNER, "", f"{BILLS}{n}") for n in range(4)))
    assert sorted(row.version for row in rows) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    ("name", "content", "saved_as"),
    [
        ("Tax: 2024", "Pay it.", "tax-2024"),
        ("ignored", BILLS, "bills"),
        ("", f"```markdown\n{BILLS}```", "bills"),
        ("notes", "---\ndescription: No name\n---\nDo it.", "notes"),
        ("../../up", "Pay it.", "up"),
        ("C++", "Pay it.", "c++"),
        ("README", "Pay it.", "readme"),
        ("代码审查", "Pay it.", "代码审查"),
    ],
)
async def test_what_is_previewed_is_what_is_saved(skills, folder, name, content, saved_as):
    preview = await skills.preview_write(OWNER, name, content)
    assert list(folder.iterdir()) == []
    row = await skills.write(OWNER, name, content)
    assert (row.path, row.status) == (str(folder / saved_as / "SKILL.md"), "enabled")
    assert (await skills.show(OWNER, row.name)).text in preview


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("", "Pay it.", "no name"),
        ("...", "Pay it.", "1 to 64"),
        ("x" * 65, "Pay it.", "1 to 64"),
        ("x", " ", "empty"),
        ("x", "---\nname: x\ndescription: y\n---", "no instructions"),
        ("x", "---\nname: x\nPay it.", "never closed"),
        pytest.param("x", "x" * 1_000_001, "over 1,000,000", id="huge"),
    ],
)
async def test_a_bad_skill_is_refused_before_approval(skills, folder, name, content, message):
    for action in (skills.preview_write, skills.write):
        with pytest.raises(InvalidInput, match=message):
            await action(OWNER, name, content)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("path", ["home/SKILL.md", "home/bills.md"])
async def test_a_write_never_hides_or_replaces_another_skill(skills, folder, path):
    (folder / "home").mkdir()
    (folder / path).write_text(BILLS)
    with pytest.raises(Conflict, match="holds other skills"):
        await skills.write(OWNER, "home", "Tidy up.")


async def test_a_broken_file_is_kept_when_it_is_replaced(skills, folder):
    (folder / "bills").mkdir()
    (folder / "bills/SKILL.md").write_text("---\nname: half")
    with pytest.raises(Conflict, match=r"SKILL\.md: line 1"):
        await skills.set_enabled(OWNER, "bills", True)
    await skills.write(OWNER, "", BILLS)
    (kept,) = load_config("config.toml").state_dir.rglob("SKILL.md")
    assert kept.read_text() == "---\nname: half"


async def test_a_library_that_cannot_be_written(skills, folder):
    (folder / "bills").touch()
    with pytest.raises(StorageError, match=r"skills\.dir"):
        await skills.write(OWNER, "", BILLS)


@pytest.mark.parametrize("name", ["Code Review", "personal", "linked"])
async def test_removing_what_is_not_the_librarys_only_disables_it(skills, home, folder, name):
    for file in (home / ".claude/skills/personal.md", home / "outside/linked.md"):
        file.parent.mkdir(parents=True)
        file.write_text("Do it.")
    (folder / "category").symlink_to(home / "outside")
    assert (await skills.preview_remove(OWNER, name)).startswith("Disable")
    await skills.remove(OWNER, name)
    assert (await skills.show(OWNER, name)).status == "disabled"


async def test_removing_a_link_leaves_its_target(skills, home, folder):
    (home / "outside").mkdir()
    (home / "outside/SKILL.md").write_text(BILLS)
    (folder / "bills").symlink_to(home / "outside")
    await skills.remove(OWNER, "bills")
    assert (list(folder.iterdir()), (home / "outside/SKILL.md").read_text()) == ([], BILLS)


async def test_removing_an_override_brings_the_built_in_back(skills):
    assert (await skills.write(OWNER, "devops", "My way.")).source == "library"
    assert "builtin skill of that name applies" in await skills.remove(OWNER, "devops")


@pytest.mark.parametrize(
    ("action", "arguments"),
    [
        ("write", [BILLS]),
        ("preview_write", [BILLS]),
        ("remove", []),
        ("preview_remove", []),
        ("set_enabled", [False]),
    ],
)
async def test_changes_need_an_owner_and_skills_switched_on(restart, action, arguments):
    skills = await restart("enabled = false")
    with pytest.raises(Forbidden):
        await getattr(skills, action)(MEMBER, "devops", *arguments)
    with pytest.raises(Conflict, match="Skills are off"):
        await getattr(skills, action)(OWNER, "devops", *arguments)


async def test_search_and_near_misses(skills):
    await skills.write(OWNER, "发票", "整理报销单据")
    for query, name in [("报销", "发票"), ("my docker setup", "DevOps")]:
        assert [row.name for row in await skills.list(MEMBER, query)] == [name]
    with pytest.raises(NotFound, match="Did you mean code-review"):
        await skills.show(OWNER, "code reveiw")
