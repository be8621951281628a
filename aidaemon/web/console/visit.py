"""One request to the console, and the ways to answer it.

Every page lies directly under the console's root, so relative links work under any prefix.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from aiohttp import web

from aidaemon.engine.app import App
from aidaemon.store.sign_ins import Session
from aidaemon.ui import pages


@dataclass(frozen=True)
class Visit(pages.Visit):
    request: web.Request
    services: App
    session: Session | None
    # Fills a template with these values.
    render: Callable[..., Awaitable[str]]

    @property
    def operations(self) -> Any:
        return SimpleNamespace(**vars(self.services) | self.services.operations._objects)

    async def page(self, template: str, status: int = 200, /, **values: Any) -> web.Response:
        text = await self.render(template, **values)
        return web.Response(text=text, status=status, content_type="text/html")


Routes = Mapping[str, Callable[[Visit], Awaitable[pages.Page | pages.Done | web.StreamResponse]]]
"""By method and page, as in "GET skills"."""


def done(message: str = "", then: str = "") -> web.Response:
    """Tells a form's script what to say, and where to go if not to the same page."""
    return web.json_response({"message": message, "then": then})


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})
