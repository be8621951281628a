"""Features' routes that need no token, since each checks its sender by the body's signature."""

import asyncio
from collections.abc import Mapping
from functools import partial

from aiohttp import web

from aidaemon.core.errors import Busy, InvalidInput, TooLarge
from aidaemon.ui.pages import Post, PostRoute

MAX_BYTES = 1_000_000
_TOO_LARGE = f"The body is over {MAX_BYTES // 10**6} MB. Send less."
# Anyone can make the daemon hold a body, until its signature has been checked.
_MAX_HELD_BYTES = 32 * MAX_BYTES
_READ_SECS = 15


class Posts:
    def __init__(self, routes: Mapping[str, PostRoute]) -> None:
        self._routes = routes
        self._held = 0

    def routes(self) -> list[web.RouteDef]:
        return [web.post(path, partial(self._take, to)) for path, to in self._routes.items()]

    def admits(self, request: web.Request) -> bool:
        resource = request.match_info.route.resource
        return resource is not None and resource.canonical in self._routes

    async def _take(self, receive: PostRoute, request: web.Request) -> web.Response:
        if (request.content_length or 0) > MAX_BYTES:
            raise TooLarge(_TOO_LARGE)
        body = bytearray()
        try:
            await self._read(request, body)
            post = Post(request.match_info, request.headers, bytes(body))
            return web.json_response(await receive(post), status=202)
        finally:
            self._held -= len(body)

    async def _read(self, request: web.Request, body: bytearray) -> None:
        try:
            async with asyncio.timeout(_READ_SECS):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._held += len(chunk)
                    if len(body) > MAX_BYTES:
                        raise TooLarge(_TOO_LARGE)
                    if self._held > _MAX_HELD_BYTES:
                        raise Busy("Too many requests came at once. Send this again shortly.")
        except TimeoutError:
            raise InvalidInput(f"The body took over {_READ_SECS} s to arrive.") from None
