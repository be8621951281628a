"""Signing in and out."""

from aiohttp import web

from aidaemon.core.errors import TooLarge
from aidaemon.core.people import OWNER
from aidaemon.web.bodies import Body, read_body
from aidaemon.web.console.visit import Routes, Visit, done

_MAX_BODY_BYTES = 1000
# In the order in which to look, since browsers claim to be each other.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrom": "Chrome", "Safari": "Safari"}
_SYSTEMS = {name: name for name in ("Android", "iPhone", "iPad", "Windows", "Mac", "Linux")}


class _Code(Body):
    code: str


async def _page(visit: Visit) -> web.Response:
    """Only a press of its button uses the link up, which no preview does."""
    return await visit.page("sign_in")


async def _sign_in(visit: Visit) -> web.Response:
    request = visit.request
    if not 0 < (request.content_length or 0) <= _MAX_BODY_BYTES:
        raise TooLarge("That is no sign-in code. Run `aidaemon console` for a link.")
    code, agent = (await read_body(request, _Code)).code, request.headers.get("User-Agent", "")
    browser = f"{_named(agent, _BROWSERS, 'A browser')} on {_named(agent, _SYSTEMS, 'a device')}"
    secret = await visit.operations.sign_ins.redeem(code, browser)
    response = done(then=f"{visit.guard.home(request, secret)}chat")
    visit.guard.set_cookie(request, response, secret)
    return response


async def _sessions(visit: Visit) -> web.Response:
    return await visit.page("sessions", sessions=await visit.operations.sign_ins.sessions(OWNER))


async def _sign_out(visit: Visit) -> web.Response:
    return done(await visit.operations.sign_ins.end(OWNER, visit.number("id") or None))


def _named(agent: str, names: dict[str, str], unknown: str) -> str:
    return next((name for mark, name in names.items() if mark in agent), unknown)


OPEN_ROUTES: Routes = {"GET sign-in": _page, "POST sign-in": _sign_in}
ROUTES: Routes = {"GET sessions": _sessions, "POST sessions/end": _sign_out}
