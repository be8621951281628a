"""One browser for all the tests here, which therefore share one event loop too."""

import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.fakes.model import FakeModel
from tests.harness import Site

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_FEATURES_OFF = (
    # These build the browser's own interface for each window, or start afresh for each page.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,"
    "SpareRendererForSitePerProcess,RenderDocument,"
    # The flag replaces Playwright's own, which these are from. Most would use the network.
    "AimEnabled,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,"
    "DialMediaRouteProvider,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,"
    "Translate,PaintHolding,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose"
)

shared_loop = pytest_asyncio.fixture(loop_scope="session")
expect.set_options(timeout=20_000)


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None:
        pytest.skip("The console's browser tests need chromium on the PATH.")
    async with async_playwright() as playwright:
        flags = [*_QUIET, "--disable-gpu", "--disable-quic", f"--disable-features={_FEATURES_OFF}"]
        browser = await playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        await browser.close()


@shared_loop
async def model():
    async with FakeModel() as server:
        yield server
    assert server.violations == []


@shared_loop
async def site(tmp_path, model):
    site = Site(tmp_path, model)
    yield site
    await site.close()


@shared_loop
async def tab(browser):
    """Fails the test on a script error, or on anything that the security policy had to block."""
    context = await browser.new_context(
        viewport={"width": 1280, "height": 800}, reduced_motion="reduce"
    )
    context.set_default_timeout(20_000)
    page, faults = await context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    await context.close()
    assert faults == []
