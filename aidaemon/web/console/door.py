"""The console's one route, behind which the rest is loaded when it is first wanted."""

import asyncio
from importlib import import_module

from aiohttp import web
from aiohttp.typedefs import Handler

from aidaemon.runtime.services import Services
from aidaemon.web.console.channel import ConsoleChannel

ROOT = "/console/"


class Door:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._site: Handler | None = None
        self.channel = ConsoleChannel(services)

    def routes(self) -> list[web.RouteDef]:
        return [web.route("*", ROOT + "{page:.*}", self._enter), web.get(ROOT[:-1], _go_in)]

    def admits(self, request: web.Request) -> bool:
        """The console asks for its own cookie, and not for the token."""
        return request.match_info.handler in (self._enter, _go_in)

    async def _enter(self, request: web.Request) -> web.StreamResponse:
        if self._site is None:
            module = await asyncio.to_thread(import_module, "aidaemon.web.console.site")
            self._site = module.Site(self._services, self.channel).answer
        return await self._site(request)


async def _go_in(request: web.Request) -> web.Response:
    return web.Response(status=303, headers={"Location": "console/"})
