"""How the daemon is doing, and what waits for its owner."""

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.web.console.visit import Routes, Visit, done


async def _page(visit: Visit) -> web.Response:
    operations = visit.operations
    return await visit.page(
        "overview",
        status=await operations.monitor.status(OWNER),
        daily=await operations.activity.daily(OWNER),
        questions=await operations.activity.questions(OWNER),
        undelivered=await operations.activity.undelivered(OWNER),
        candidates=len(await operations.candidates.list(OWNER)),
    )


async def _retry(visit: Visit) -> web.Response:
    await visit.operations.activity.requeue(OWNER, visit.number("id"))
    return done("It is being sent again.")


ROUTES: Routes = {"GET ": _page, "POST deliveries/retry": _retry}
