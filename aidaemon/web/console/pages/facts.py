"""What the daemon remembers about its owner."""

from aiohttp import web

from aidaemon.core.errors import Conflict
from aidaemon.core.people import OWNER
from aidaemon.core.words import fold
from aidaemon.store.facts import Fact, same_label
from aidaemon.web.console.visit import Routes, Visit, done

_MOST = 200


async def _list(visit: Visit) -> web.Response:
    memory = visit.operations.memory
    facts = await memory.facts(OWNER)
    if query := visit["q"].strip():
        # Full-text search needs whole words, but the list follows each letter that is typed.
        found = set(await memory.facts(OWNER, query))
        facts = [fact for fact in facts if fact in found or _holds(fact, query)]
    return await visit.page("facts", facts=facts[:_MOST], total=len(facts))


def _holds(fact: Fact, text: str) -> bool:
    return fold(text) in fold(f"{fact.category} {fact.key} {fact.value}")


async def _save(visit: Visit) -> web.Response:
    memory, category, key = visit.operations.memory, visit["category"], visit["key"]
    if visit["new"]:
        for old in await memory.facts(OWNER):
            if same_label(old.category, category) and same_label(old.key, key):
                raise Conflict(f'There is a fact "{old.key}" already. Edit it, or use another key.')
    fact = await memory.remember(OWNER, category, key, visit["value"])
    return done(f"Saved {fact.key}.")


async def _forget(visit: Visit) -> web.Response:
    fact = await visit.operations.memory.forget(OWNER, f"#{visit.number('id')}")
    return done(f"Forgot {fact.key}.")


ROUTES: Routes = {"GET facts": _list, "POST fact/save": _save, "POST fact/forget": _forget}
