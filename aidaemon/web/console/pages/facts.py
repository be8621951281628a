"""What the daemon remembers about its owner."""

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.web.console.visit import Routes, Visit, done

_MOST = 200


async def _list(visit: Visit) -> web.Response:
    facts = await visit.operations.memory.facts(OWNER, visit["q"].strip())
    return await visit.page("facts", facts=facts[:_MOST], total=len(facts))


async def _save(visit: Visit) -> web.Response:
    memory = visit.operations.memory
    fact = await memory.remember(OWNER, visit["category"], visit["key"], visit["value"])
    return done(f"Saved {fact.key}.")


async def _forget(visit: Visit) -> web.Response:
    fact = await visit.operations.memory.forget(OWNER, f"#{visit.number('id')}")
    return done(f"Forgot {fact.key}.")


ROUTES: Routes = {"GET facts": _list, "POST fact/save": _save, "POST fact/forget": _forget}
