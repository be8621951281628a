"""One request to the console, and the ways to answer it.

Every page lies directly under the console's root, so relative links work under any prefix.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from aiohttp import web

from aidaemon.core.text import well_formed
from aidaemon.engine.app import App
from aidaemon.store.sign_ins import Session
from aidaemon.ui import pages
from aidaemon.web.console.channel import ConsoleChannel
from aidaemon.web.console.guard import Guard, page_of
from aidaemon.web.console.rendering import templates


@dataclass(frozen=True)
class Visit(pages.Visit):
    request: web.Request
    services: App
    channel: ConsoleChannel
    guard: Guard
    session: Session | None

    @property
    def operations(self) -> Any:
        return SimpleNamespace(**vars(self.services) | self.services.operations._objects)

    async def render(self, template: str, /, **values: Any) -> str:
        shared = {
            "visit": self,
            "menu": self.services.pages.menu,
            "root": "../" * page_of(self.request).count("/"),
            "now": self.services.clock(),
            "zone": self.services.config.timezone,
        }
        return await asyncio.to_thread(
            lambda: well_formed(
                templates(*self.services.pages.template_folders)
                .get_template(f"{template}.html")
                .render(shared | values)
            )
        )

    async def page(self, template: str, status: int = 200, /, **values: Any) -> web.Response:
        text = await self.render(template, **values)
        return web.Response(text=text, status=status, content_type="text/html")


Routes = dict[str, Callable[[Visit], Awaitable[web.StreamResponse]]]
"""By method and page, as in "GET skills"."""


def done(message: str = "", then: str = "") -> web.Response:
    """Tells a form's script what to say, and where to go if not to the same page."""
    return web.json_response({"message": message, "then": then})


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})
