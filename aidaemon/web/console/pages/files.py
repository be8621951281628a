"""Attachments and artifacts, never as something that a browser would run."""

from urllib.parse import quote

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.store.workspaces import media_type
from aidaemon.web.console.visit import Routes, Visit

_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp")
# In an <img> it runs no script. Opened by itself, it is downloaded.
_DRAWN = "image/svg+xml"


async def _attachment(visit: Visit) -> web.Response:
    transcripts = visit.operations.transcripts
    turn = await transcripts.turn(OWNER, visit["turn"])
    return _file(visit["name"], await transcripts.attachment(turn, visit["name"]))


async def _artifact(visit: Visit) -> web.Response:
    """By the cookie, since a signed link expires long before its conversation is forgotten."""
    place = visit["place"]
    return _file(place.split("/")[-1], await visit.operations.transcripts.artifact(OWNER, place))


def _file(name: str, data: bytes) -> web.Response:
    kind = media_type(name)
    disposition = "inline" if kind in _SHOWN else "attachment"
    headers = {
        "Content-Type": kind if kind in (*_SHOWN, _DRAWN) else "application/octet-stream",
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(name)}",
        "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
        "Cache-Control": "private, max-age=300",
    }
    return web.Response(body=data, headers=headers)


ROUTES: Routes = {"GET attachment": _attachment, "GET artifact": _artifact}
