"""Keeps members' requests to their share of the memory, the loop and the threads."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from aidaemon.core.shares import Places, on_behalf_of
from aidaemon.web.bodies import MAX_MEMBER_BYTES, ON_READ
from aidaemon.web.failures import ACTOR

# Even a refusal takes the loop's time. This is still faster than turns can be answered.
_GAP_SECS = 0.004


def sharing() -> Middleware:
    """A body stays in memory until it is answered, so a member's waits unread for room."""
    places, turnstile = Places(2 * MAX_MEMBER_BYTES), asyncio.Lock()

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        actor = request.get(ACTOR)
        if actor is None or actor.is_owner:
            return await handler(request)
        await turnstile.acquire()
        asyncio.get_running_loop().call_later(_GAP_SECS, turnstile.release)
        declared = None if "Content-Encoding" in request.headers else request.content_length
        request = request.clone(client_max_size=MAX_MEMBER_BYTES)
        with on_behalf_of(actor):
            async with places.taken(min(declared or MAX_MEMBER_BYTES, MAX_MEMBER_BYTES)) as keep:
                request[ON_READ] = keep
                return await handler(request)

    return middleware
