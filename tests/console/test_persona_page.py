import pytest
from playwright.async_api import expect

from tests.console.driving import act, fill, press, shows, sign_in
from tests.features.memory.talking import NOTICING, change, notice

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="session")]

MARKUP = "</textarea><img src=x onerror=alert(1)> {{ 7 * 7 }}"


async def test_the_persona_and_an_instruction_are_edited(site, tab, model):
    await sign_in(await site.start(), tab, "persona")
    box, file = tab.get_by_role("textbox", name="Text of the persona"), site.state / "persona.md"
    await box.fill(MARKUP)
    await act(tab, "Save persona", "Saved")
    await expect(box).to_have_value(MARKUP)
    await press(tab, "New instruction")
    await fill(tab, key="language", value="Answer in Dutch")
    await act(tab, "Save", "Saved language")
    await press(tab, "Edit language")
    await fill(tab, value="Answer in <b>French</b>")
    await act(tab, "Save", "Saved language")
    await shows(tab, "Answer in <b>French</b>")
    await site.say("hello")
    assert model.requests[0].system.startswith(MARKUP)
    assert model.requests[0].system.endswith("\n- language: Answer in <b>French</b>")

    file.write_text("From disk.")
    await box.fill("Mine.")
    await press(tab, "Save persona")
    await expect(tab.get_by_role("alert")).to_contain_text("has changed")
    await expect(box).to_have_value("Mine.")
    assert file.read_text() == "From disk."


async def test_a_noticed_fact_shows_its_words_and_leads_to_its_turn(site, tab):
    await site.start(NOTICING)
    await site.say("Which bus? My <i>car</i> is at the garage")
    await notice(site, change("car", "at the garage", "My <i>car</i> is at the garage"))
    await sign_in(site, tab, "facts")
    await shows(tab, "Noticed, ")
    await expect(tab.locator("q")).to_have_text("My <i>car</i> is at the garage")
    await tab.locator(".rows a").click()
    await shows(tab, "Which bus?")
