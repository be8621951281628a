"""Serves artifacts, and never as something that a browser would run."""

import asyncio
from dataclasses import dataclass
from urllib.parse import quote

from aiohttp import web

from aidaemon.store.artifacts import ROUTE, Artifacts
from aidaemon.store.workspaces import media_type

_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp")
_HARMLESS = (*_SHOWN, "text/plain", "text/csv", "application/json", "application/pdf")


@dataclass(frozen=True)
class Assets:
    artifacts: Artifacts

    def routes(self) -> list[web.RouteDef]:
        return [web.get(ROUTE + "/{tool_id}/{execution_id}/{filename:[^/]+}", self._serve)]

    def admits(self, request: web.Request) -> bool:
        if request.match_info.handler != self._serve:
            return False
        expires, signature = (request.query.get(key, "") for key in ("expires", "signature"))
        return self.artifacts.link_is_good(_path(request), expires, signature)

    async def _serve(self, request: web.Request) -> web.Response:
        file = await asyncio.to_thread(self.artifacts.find, _path(request))
        kind = media_type(file.name)
        disposition = "inline" if kind in _SHOWN else "attachment"
        headers = {
            "Content-Type": kind if kind in _HARMLESS else "application/octet-stream",
            "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(file.name)}",
            "Content-Security-Policy": "sandbox; default-src 'none'",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "private",
        }
        # FileResponse would send a .gz of the same name in its place.
        return web.Response(body=await asyncio.to_thread(file.read_bytes), headers=headers)


def _path(request: web.Request) -> str:
    return "{tool_id}/{execution_id}/{filename}".format_map(request.match_info)
