"""One request to the console, and the ways to answer it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiohttp import web

from aidaemon.engine.sign_ins import Session
from aidaemon.ui import pages


@dataclass(frozen=True)
class Visit(pages.Visit):
    request: web.Request
    session: Session | None
    # Fills a template with these values.
    render: Callable[..., Awaitable[str]]


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})
