"""Checks each request to the console, and hands it to its page."""

import asyncio
import hashlib
from dataclasses import replace
from functools import cache
from pathlib import Path

from aiohttp import web
from pydantic import ConfigDict

from aidaemon.core.errors import AidaemonError, NotFound
from aidaemon.core.people import OWNER
from aidaemon.engine.app import App
from aidaemon.ui.pages import Done
from aidaemon.web.bodies import Body, read_body
from aidaemon.web.console.channel import ConsoleChannel
from aidaemon.web.console.guard import Guard, page_of
from aidaemon.web.console.pages import (
    chat,
    disk,
    editor,
    files,
    installs,
    learning,
    overview,
    sign_in,
    skills,
    tasks,
    trial,
    turns,
)
from aidaemon.web.console.visit import Routes, Visit, done
from aidaemon.web.failures import error_response, status_for

_PARTS = (
    *(sign_in, overview, chat, files, turns, tasks, disk),
    *(skills, editor, installs, trial, learning),
)
ROUTES: Routes = {route: page for part in _PARTS for route, page in part.ROUTES.items()}

_STATIC = Path(__file__).with_name("static")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class _Fields(Body):
    model_config = ConfigDict(extra="allow")


class Console:
    def __init__(self, services: App, channel: ConsoleChannel) -> None:
        self._services = services
        self._channel = channel
        self._guard = Guard(services)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        self._guard.check(request)
        page = page_of(request)
        if page.startswith("static/") and request.method == "GET":
            return await _static(request, page.removeprefix("static/"))
        route = f"{request.method} {page}"
        session = await self._services.sign_ins.find(self._guard.secret(request))
        visit = Visit(
            OWNER, request.query, request, self._services, self._channel, self._guard, session
        )
        if route in sign_in.OPEN_ROUTES:
            return await sign_in.OPEN_ROUTES[route](visit)
        if request.method == "GET":
            return await self._show(visit, route)
        if session is None:
            message = "You are signed out. Run `aidaemon console` for a link."
            return error_response(401, "unauthorized", message)
        self._guard.check_csrf(request)
        fields = (await read_body(request, _Fields)).model_extra or {}
        return await self._route(replace(visit, fields=fields), route)

    async def _route(self, visit: Visit, route: str) -> web.StreamResponse:
        visit = replace(visit, actor=self._services.projects.enter(OWNER, visit["project"]))
        if route not in self._services.pages.routes:
            return await ROUTES.get(route, _missing)(visit)
        answer = await self._services.pages.routes[route](visit)
        if isinstance(answer, Done):
            return done(answer.message, answer.then)
        return await visit.page(answer.template, **answer.values)

    async def _show(self, visit: Visit, route: str) -> web.StreamResponse:
        if visit.session is None:
            return await visit.page("sign_in", 401)
        try:
            return await self._route(visit, route)
        except AidaemonError as error:
            message = self._services.redactor.anything(str(error))
            return await visit.page("error", status_for(error), message=message)


async def _missing(visit: Visit) -> web.Response:
    raise NotFound("The console has no such page.")


async def _static(request: web.Request, name: str) -> web.Response:
    """These are the same for everyone, and the sign-in page needs them."""
    known = await asyncio.to_thread(_static_files)
    if name not in known:
        raise NotFound("The console has no such file.")
    body, tag = known[name]
    headers = {"ETag": tag, "Cache-Control": "no-cache"}
    if request.headers.get("If-None-Match") == tag:
        return web.Response(status=304, headers=headers)
    kind = _TYPES[Path(name).suffix]
    return web.Response(body=body, content_type=kind, charset="utf-8", headers=headers)


@cache
def _static_files() -> dict[str, tuple[bytes, str]]:
    bodies = {file.name: file.read_bytes() for file in _STATIC.iterdir() if file.suffix in _TYPES}
    return {name: (b, f'"{hashlib.sha256(b).hexdigest()[:16]}"') for name, b in bodies.items()}
