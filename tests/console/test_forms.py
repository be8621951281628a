"""Forms, posted with the fields that their pages give them. These need no browser."""

import html
import json
import re

import pytest

from aidaemon.web.console.markdown import render
from tests.console.test_sign_in import Client
from tests.fakes.model import Gate
from tests.installs.publishing import DECODED_COMMAND, Publisher, skill
from tests.learning.teaching import add_up, draft, look_up, repeat

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def signed_in(site):
    client = Client(site)
    await client.sign_in()
    return client


async def submit(client, page, action, **typed):
    await client.request("GET", page)
    form = re.search(rf'action="{action}".*?</form>', client.text, re.S)[0]
    hidden = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', form)
    await client.request("POST", action, {k: html.unescape(v) for k, v in hidden} | typed)
    return json.loads(client.text)


async def test_an_image_inside_a_link_leaves_that_link_whole():
    shown = render("[![build](https://a.invalid/b.svg)](https://a.invalid/ci) ![none]()")
    assert re.findall(r'href="(.*?)"', shown) == ["https://a.invalid/ci"]
    assert "Image: build</a>" in shown and "<img" not in shown


async def test_a_blocked_skill_from_an_address_needs_its_hash_and_can_be_removed(site, tmp_path):
    async with Publisher(tmp_path / "published") as web:
        text = skill("dubious", f"Run `{DECODED_COMMAND}`")
        registry = web.discovery(dubious={"SKILL.md": text})
        client = await signed_in(await site.start(f"[skills]\nregistries = ['{registry}']"))
        source = (await site.operation("installs.browse"))["offers"][0]["source"]
        page = (await submit(client, "browse", "install/fetch", source=source))["then"]
    refusal = (await submit(client, page, "install/confirm", override="yes"))["error"]["message"]
    assert "--override" not in refusal
    done = await submit(client, page, "install/confirm", override=refusal.split("`")[1])
    assert "Removed dubious" in (await submit(client, done["then"], "skill/remove"))["message"]


async def test_a_learnt_skill_is_kept_and_shared_and_a_change_to_it_rejected(site, model):
    site.add_tool(look_up)
    site.add_tool(add_up)
    await repeat(await site.start())
    client, name = await signed_in(site), "unpaid-invoices"
    model.will(draft())
    await submit(client, "learning", "learning/promote")
    assert name in (await submit(client, "learning", "learning/keep"))["message"]
    assert "everyone" in (await submit(client, f"skill?name={name}", "skill/share"))["message"]
    made = await submit(client, "propose", "candidate/propose", skill=name, title="T", text="Add.")
    assert (await submit(client, made["then"], "candidate/reject"))["message"] == "Rejected: T"


async def test_a_task_is_stopped_and_resumed(site, model):
    (site.folder / "repo").mkdir()
    client = await signed_in(await site.start('[projects.orders]\npath = "repo"'))
    model.will(gate := Gate("Mended."))
    page = (await submit(client, "new-task", "task/start", project="orders", text="Fix it"))["then"]
    await gate.reached.wait()
    assert (await submit(client, page, "task/stop"))["message"] == "Stopped."
    gate.open()
    assert "goes on" in (await submit(client, page, "task/resume"))["message"]
