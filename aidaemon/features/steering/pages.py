"""Trying a message: what routing would pick, and the prompt that would follow."""

from dataclasses import dataclass

from aidaemon.features.steering.operations import Prompts, Routing
from aidaemon.ui.pages import MenuEntry, Page, Visit, route

MENU = MenuEntry(
    "try",
    "Try a message",
    "M9 3h6M10 3v6l-5.5 10a1.4 1.4 0 0 0 1.2 2h12.6a1.4 1.4 0 0 0 1.2-2L14 9V3M7 15h10",
)

_RANKED = 10


@dataclass(frozen=True)
class TrialPages:
    routing: Routing
    prompts: Prompts

    @route("GET try")
    async def _form(self, visit: Visit) -> Page:
        return Page("try")

    @route("POST try")
    async def _try(self, visit: Visit) -> Page:
        if not (text := visit["text"].strip()):
            return Page("trial", route=None)
        route = await self.routing.route(visit.actor, text, _RANKED)
        prompt = await self.prompts.first(visit.actor, text, route.unconfirmed)
        return Page("trial", route=route, prompt=prompt)
