import pytest
from playwright.async_api import expect

from tests.console.driving import fill, follow, press, shows, sign_in, visit
from tests.features.installs.publishing import skill

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="session")]

WORKFLOW = "steps:\n- {name: mend, agent: test, prompt: Mend it, skills: [mine, ours]}"


async def test_a_task_shows_its_kind_first_and_then_each_steps_skills(site, tab):
    files = {
        "repo/.jarvis/workflows/fix.yaml": WORKFLOW,
        "repo/.jarvis/skills/ours/SKILL.md": skill("ours"),
        "home/.agents/skills/mine/SKILL.md": skill("mine"),
    }
    for path, text in files.items():
        (site.folder / path).parent.mkdir(parents=True)
        (site.folder / path).write_text(text)
    await sign_in(await site.start('[projects.orders]\npath = "repo"'), tab, "tasks")
    await follow(tab, "New task")
    await fill(tab, text="Fix the rounding of totals")
    await expect(tab.locator("#plan")).to_contain_text("Its kind is fix, because")
    await press(tab, "Start")
    await expect(tab.locator(".choices :is(a, small, .badge)")).to_have_text(
        ["mine", "version 1 · named", "personal", "ours", "version 1 · named", "project"]
    )
    await follow(tab, "ours")
    await shows(tab, "Do it well.")
    await visit(site, tab, "skills?project=orders&source=project")
    await expect(tab.locator("#results li")).to_contain_text(["Used just now"])
