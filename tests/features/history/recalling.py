"""Giving a daemon a past, and seeing what it recalls."""

from aidaemon.core.clock import DAY
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.turns import Address, Incoming
from aidaemon.features.history import Imports, Recall
from aidaemon.features.history.imports.store import Said
from aidaemon.features.history.recall.choosing import HEADING

NOON = 1746705600  # 2025-05-08T12:00Z
CAR = "By the way, the car is at Dupont's garage until Friday."
ANN, TEAM = Actor("ann", "member"), Actor("ann", "member", group="test:team")


def recalled(model):
    """What went beside the latest message."""
    return model.requests[-1].last.partition(f"[{HEADING}\n")[2].rpartition("]\n[Sent")[0]


async def recalls(site, text, conversation=None):
    await site.say(text, conversation or f"new {len(site.model.requests)}")
    return recalled(site.model)


async def recalls_for(site, actor, text, **more):
    address = Address("test", str(len(site.model.requests)))
    await site.app.inbox.ask(Incoming(address, actor, text, **more))
    return recalled(site.model)


def said(text, day=0, role="user", mark=""):
    return Said(f"day {day}", NOON + day * DAY, role, text, mark)


async def bring(app, *messages, actor=OWNER):
    imports = app.operations.offered(Imports)
    await imports.stage(actor, "test", list(messages))
    await imports.finish(actor, "test", len(messages))


async def past(site, *messages, actor=OWNER):
    await bring(site.app, *messages, actor=actor)
    await site.app.operations.offered(Recall).complete_index(OWNER)


def diary(count):
    return [
        said(f"Entry{n} tells of topic{n % 50} and item{n % 7}.", n // 10) for n in range(count)
    ]


async def sql(site, statement, *values):
    return await site.app.db.write(lambda db: [*map(tuple, db.execute(statement, values))])
