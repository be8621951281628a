import pytest
from axe_playwright_python.base import AXE_SCRIPT

from tests.console.driving import sign_in, visit
from tests.console.showcase import furnish, settle
from tests.features.installs.publishing import Publisher

pytestmark = pytest.mark.asyncio(loop_scope="session")

# Preloading fetches styles and media again, for no rule that counts here.
AUDIT = """async rules =>
    (await axe.run({resultTypes: ["violations"], preload: false, ...rules})).violations
    .filter(v => ["serious", "critical"].includes(v.impact))
    .map(v => `${v.id}: ${v.nodes[0].html}`)"""
# The rest don't depend on colour or width.
LOOKS = {"runOnly": ["color-contrast", "scrollable-region-focusable", "target-size"]}
# Between them, these have the colours of all the others.
COLOURFUL = ("overview", "chat", "skill", "review", "sessions")


@pytest.mark.slow
async def test_every_page_passes_axe_and_fits_a_phone(site, tab, tmp_path):
    async with Publisher(tmp_path / "published") as publisher:
        pages, faults = await furnish(site, publisher), {}
        await sign_in(site, tab)
        await tab.add_init_script(AXE_SCRIPT)
        for name, page in pages.items():
            await tab.set_viewport_size({"width": 1280, "height": 800})
            await tab.emulate_media(color_scheme="light")
            assert (await visit(site, tab, page)).status == (404 if name == "missing" else 200)
            await settle(tab, name)
            found = await tab.evaluate(AUDIT, {})
            await tab.set_viewport_size({"width": 360, "height": 740})
            await tab.emulate_media(color_scheme="dark")
            found += await tab.evaluate(AUDIT, LOOKS) if name in COLOURFUL else []
            if await tab.evaluate("document.documentElement.scrollWidth") > 360:
                found.append("too wide")
            faults |= {name: found} if found else {}
    assert faults == {}
