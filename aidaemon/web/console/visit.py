"""One request to the console, and the ways to answer it.

Every page lies directly under the console's root, so relative links work under any prefix.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from aidaemon.core.errors import InvalidInput
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.text import well_formed
from aidaemon.operations.registry import Operations
from aidaemon.runtime.services import Services
from aidaemon.store.sign_ins import Session
from aidaemon.web.console.channel import ConsoleChannel
from aidaemon.web.console.guard import Guard, page_of
from aidaemon.web.console.rendering import TEMPLATES


@dataclass(frozen=True)
class Visit:
    request: web.Request
    services: Services
    channel: ConsoleChannel
    guard: Guard
    session: Session | None
    # From the query, or for a POST from its body.
    fields: Mapping[str, Any]

    @property
    def operations(self) -> Operations:
        return self.services.operations

    @property
    def actor(self) -> Actor:
        """The owner, inside the project that the request names, if any."""
        return self.operations.projects.enter(OWNER, self["project"])

    def __getitem__(self, field: str) -> str:
        """Empty if it was not given."""
        return well_formed(str(self.fields.get(field, "")))

    def number(self, field: str, default: int = 0) -> int:
        text = self[field] or str(default)
        if not text.isdecimal() or len(text) > 15:
            raise InvalidInput(f"{field} must be a whole number.")
        return int(text)

    async def render(self, template: str, /, **values: Any) -> str:
        shared = {
            "visit": self,
            "root": "../" * page_of(self.request).count("/"),
            "now": self.services.clock(),
            "zone": self.services.config.timezone,
        }
        return await asyncio.to_thread(
            lambda: well_formed(TEMPLATES.get_template(f"{template}.html").render(shared | values))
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
