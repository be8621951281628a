"""The hooks in the config, and what has come to each."""

from dataclasses import dataclass

from aidaemon.features.webhooks.operations import Webhooks
from aidaemon.ui.pages import MenuEntry, Page, Visit, route

MENU = MenuEntry("webhooks", "Webhooks", "M13 3 5 14h6l-1 7 8-11h-6z")


@dataclass(frozen=True)
class WebhookPages:
    webhooks: Webhooks

    @route("GET webhooks")
    async def _list(self, visit: Visit) -> Page:
        return Page("webhooks", hooks=await self.webhooks.list(visit.actor))
