"""Serves artifacts, and never as something that a browser would run."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from aiohttp import web

from aidaemon.engine.artifacts import ROUTE, Artifacts
from aidaemon.store.workspaces import media_type

_SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp")
_HARMLESS = ("text/plain", "text/csv", "application/json", "application/pdf")
_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "private",
}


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
        # FileResponse would send a .gz of the same name in its place.
        data = await asyncio.to_thread(file.read_bytes)
        return file_response(file.name, data, _HARMLESS, _HEADERS)


def file_response(
    name: str, data: bytes, typed: Collection[str], headers: Mapping[str, str]
) -> web.Response:
    """Only a picture opens in the browser. Other types are named only if they are in `typed`."""
    kind = media_type(name)
    disposition = "inline" if kind in _SHOWN else "attachment"
    about = {
        "Content-Type": kind if kind in (*_SHOWN, *typed) else "application/octet-stream",
        "Content-Disposition": f"{disposition}; filename*=UTF-8''{quote(name)}",
    }
    return web.Response(body=data, headers={**about, **headers})


def _path(request: web.Request) -> str:
    return "{tool_id}/{execution_id}/{filename}".format_map(request.match_info)
