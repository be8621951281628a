"""What a person does in the console again and again."""

import io

from PIL import Image
from playwright.async_api import expect


async def sign_in(site, tab, page="chat"):
    """Without the sign-in page, which one test goes through."""
    url, code = (await site.operation("signins.link")).split("#")
    answer = await tab.request.post(url, data={"code": code}, headers={"Origin": site.url})
    site.console = (await answer.json())["then"].removesuffix("chat")
    await visit(site, tab, page)


async def visit(site, tab, page):
    return await tab.goto(f"{site.url}{site.console}{page}")


async def press(within, name):
    await within.get_by_role("button", name=name, exact=True).click()


async def follow(tab, name):
    async with tab.expect_navigation():
        await tab.get_by_role("main").get_by_role("link", name=name, exact=True).first.click()


async def act(within, name, said, confirm=False):
    """Press a button that loads a page, and wait until that says `said`."""
    tab = getattr(within, "page", within)
    async with tab.expect_navigation():
        await press(within, name)
        if confirm:
            await tab.locator("#ask [value=yes]").click()
    await expect(tab.locator("#toast")).to_contain_text(said)


async def fill(tab, **fields):
    for name, value in fields.items():
        await tab.locator(f"[name={name}]:visible").fill(value)


async def shows(tab, text):
    await expect(tab.get_by_role("main")).to_contain_text(text, use_inner_text=True)


async def send(tab, text):
    box = tab.get_by_role("textbox", name="Message")
    await box.fill(text)
    await box.press("Enter")


def keep_port(site):
    """So that a page finds the daemon again after a restart."""
    port = f"port = {site.serving.endpoint.port}"
    site.config_file.write_text(site.config_file.read_text().replace("port = 0", port))


def png():
    data = io.BytesIO()
    Image.new("RGB", (60, 40), "teal").save(data, "PNG")
    return data.getvalue()
