"""Trying a message: what routing would pick, and the prompt that would follow."""

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.core.trace import SkillChoice, Trace
from aidaemon.core.turns import Address, Incoming, Turn
from aidaemon.store import conversations
from aidaemon.web.console.visit import Routes, Visit

_RANKED = 10


async def _page(visit: Visit) -> web.Response:
    return await visit.page("try")


async def _try(visit: Visit) -> web.Response:
    if not (text := visit["text"].strip()):
        return await visit.page("trial", route=None)
    route = await visit.operations.routing.route(OWNER, text, _RANKED)
    choices = list(route.unconfirmed)
    prompt = await _prompt(visit, text, choices)
    return await visit.page("trial", route=route, choices=choices, prompt=prompt)


async def _prompt(visit: Visit, text: str, choices: list[SkillChoice]) -> str:
    """Built as for a real first message, whose routing is done. The turn is never stored."""
    services, address = visit.services, Address("console", "")
    now = services.clock()
    conversation_id = await visit.operations.db.write(conversations.ensure, address, now)
    message, trace = Incoming(address, OWNER, text), Trace(choices, routing_ms=0)
    brief = await services.briefer.brief(Turn(0, "", conversation_id, message, now, trace=trace))
    return services.redactor.known(brief.prompt.render(services.models.window_chars))


ROUTES: Routes = {"GET try": _page, "POST try": _try}
