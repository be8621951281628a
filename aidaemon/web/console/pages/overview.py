"""How the daemon is doing, and what waits for its owner."""

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.runtime.status import status_of
from aidaemon.web.console.visit import Routes, Visit, done


async def _page(visit: Visit) -> web.Response:
    operations = visit.operations
    return await visit.page(
        "overview",
        status=await status_of(operations, OWNER, visit.services.live),
        daily=await operations.activity.daily(OWNER),
        questions=await operations.activity.questions(OWNER),
        undelivered=await operations.activity.undelivered(OWNER),
        candidates=len(await operations.candidates.list(OWNER)),
    )


async def _retry(visit: Visit) -> web.Response:
    visit.services.delivery.wake(await visit.operations.activity.requeue(OWNER, visit.number("id")))
    return done("It is being sent again.")


ROUTES: Routes = {"GET ": _page, "POST deliveries/retry": _retry}
