"""How the daemon is doing, and what waits for its owner."""

from dataclasses import dataclass

from aidaemon.core.people import OWNER
from aidaemon.engine.activity import Activity
from aidaemon.engine.status import Monitor
from aidaemon.ui.pages import Done, Page, Pages, route
from aidaemon.web.console.visit import Visit


@dataclass(frozen=True)
class OverviewPages:
    monitor: Monitor
    activity: Activity
    pages: Pages

    @route("GET ")
    async def _page(self, visit: Visit) -> Page:
        return Page(
            "overview",
            status=await self.monitor.status(OWNER),
            daily=await self.activity.daily(OWNER),
            questions=await self.activity.questions(OWNER),
            undelivered=await self.activity.undelivered(OWNER),
            waiting=[await count(OWNER) for count in self.pages.waiting],
        )

    @route("POST deliveries/retry")
    async def _retry(self, visit: Visit) -> Done:
        await self.activity.requeue(OWNER, visit.number("id"))
        return Done("It is being sent again.")
