"""The console's one route, behind which the rest is loaded when it is first wanted."""

import asyncio
from importlib import import_module

from aiohttp import web
from aiohttp.typedefs import Handler

from aidaemon.engine.app import App
from aidaemon.web.console.channel import ConsoleChannel

ROOT = "/console/"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Door:
    def __init__(self, services: App) -> None:
        self._services = services
        self._answer: Handler | None = None
        self.channel = ConsoleChannel(services)

    def routes(self) -> list[web.RouteDef]:
        return [web.route("*", ROOT + "{page:.*}", self._enter), web.get(ROOT[:-1], _go_in)]

    def admits(self, request: web.Request) -> bool:
        """The console asks for its own cookie, and not for the token."""
        return request.match_info.handler in (self._enter, _go_in)

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        """Called as any response is about to be sent, so errors and streams get them too."""
        if self.admits(request):
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)

    async def _enter(self, request: web.Request) -> web.StreamResponse:
        if self._answer is None:
            module = await asyncio.to_thread(import_module, "aidaemon.web.console.site")
            self._answer = module.Console(self._services, self.channel).answer
        return await self._answer(request)


async def _go_in(request: web.Request) -> web.Response:
    return web.Response(status=303, headers={"Location": "console/"})
