"""Speaking as anyone, and letting a conversation go quiet."""

import asyncio
import json

from aidaemon.core.people import Actor
from aidaemon.core.turns import Address, Incoming

NOTICING = "[memory]\nquiet_minutes = 5"
ADA = Actor("owner", "owner", group="team")
BEN = Actor("telegram:2", "member", group="team")


async def say_as(daemon, actor, text, **more):
    return await daemon.app.inbox.ask(Incoming(Address("test", actor.scope), actor, text, **more))


def change(key, value, quote=None, category="user", action="add"):
    fields = {"action": action, "category": category, "key": key, "value": value}
    return fields | ({"quote": quote} if quote else {})


def answer(*changes):
    return json.dumps({"facts": changes})


async def wait(daemon, minutes=6):
    daemon.clock.ahead += minutes * 60
    daemon.app.jobs.wake("noticing")
    (job,) = (task for task in asyncio.all_tasks() if task.get_name().endswith("noticing"))
    await job


async def notice(daemon, *changes):
    daemon.model.fast_will(answer(*changes))
    await wait(daemon)
    assert not daemon.model.fast_script


async def known(daemon):
    return {fact["key"]: fact["value"] for fact in await daemon.operation("memory.facts")}
