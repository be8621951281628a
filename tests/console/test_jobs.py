import pytest
from playwright.async_api import expect

from tests.console.driving import act, follow, shows, sign_in
from tests.fakes.model import call

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="session")]


async def test_a_job_is_read_and_stopped(site, tab):
    await site.start()
    site.model.will(call("terminal", command="printf '<b>%s</b>' up; sleep 600", background=True))
    await site.say("go")
    await sign_in(site, tab, "jobs")
    await follow(tab, "Job 1")
    await shows(tab, "<b>up</b>")
    await act(tab, "Stop", "Job 1 was stopped", confirm=True)
    await expect(tab.locator(".heading .badge")).to_have_text("stopped")
