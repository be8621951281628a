"""Keeps members' requests to their share of the memory and the threads."""

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from aidaemon.core.shares import Places, on_behalf_of
from aidaemon.web.bodies import MAX_BODY_BYTES, ON_READ
from aidaemon.web.failures import ACTOR


def sharing_memory() -> Middleware:
    """A body stays in memory until it is answered, so a member's waits unread for room."""
    places = Places(MAX_BODY_BYTES)

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        actor = request.get(ACTOR)
        if actor is None or actor.is_owner:
            return await handler(request)
        declared = None if "Content-Encoding" in request.headers else request.content_length
        with on_behalf_of(actor):
            async with places.taken(declared or MAX_BODY_BYTES) as keep:
                request[ON_READ] = keep
                return await handler(request)

    return middleware
