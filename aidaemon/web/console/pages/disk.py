"""What takes up the disk."""

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.web.console.visit import Routes, Visit, done

_MOST = 200


async def _list(visit: Visit) -> web.Response:
    usage = await visit.operations.disk.usage(OWNER)
    return await visit.page("disk", usage=usage, most=_MOST)


async def _clear(visit: Visit) -> web.Response:
    return done(await visit.operations.disk.clear(OWNER, visit["id"]))


ROUTES: Routes = {"GET disk": _list, "POST disk/clear": _clear}
