"""Keeps members' requests to their share of the memory, the loop and the threads."""

import asyncio
from contextlib import AsyncExitStack

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from aidaemon.core.errors import Busy
from aidaemon.core.shares import Places, on_behalf_of
from aidaemon.web.bodies import MAX_MEMBER_BYTES, ON_READ
from aidaemon.web.failures import ACTOR

# Even a refusal takes the loop's time. This is still faster than turns can be answered.
_GAP_SECS = 0.004
# Thousands of open connections make each garbage collection a long pause.
_MAX_IN_LINE = 500


def sharing() -> Middleware:
    """A body stays in memory until it is answered, so a member's waits unread for room."""
    places, turnstile = Places(2 * MAX_MEMBER_BYTES), asyncio.Lock()
    in_line = 0

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        nonlocal in_line
        actor = request.get(ACTOR)
        if actor is None or actor.is_owner:
            return await handler(request)
        if in_line >= _MAX_IN_LINE:
            raise Busy("Too many requests came at once. Send this again shortly.")
        declared = None if "Content-Encoding" in request.headers else request.content_length
        size = min(declared or MAX_MEMBER_BYTES, MAX_MEMBER_BYTES)
        request = request.clone(client_max_size=MAX_MEMBER_BYTES)
        async with AsyncExitStack() as stack:
            stack.enter_context(on_behalf_of(actor))
            in_line += 1
            try:
                await turnstile.acquire()
                asyncio.get_running_loop().call_later(_GAP_SECS, turnstile.release)
                request[ON_READ] = await stack.enter_async_context(places.taken(size))
            finally:
                in_line -= 1
            return await handler(request)

    return middleware
