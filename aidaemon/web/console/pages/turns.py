"""The list of turns, and each one's trace."""

from dataclasses import dataclass

from aidaemon.core.people import OWNER
from aidaemon.engine.transcripts import Filter, Transcripts
from aidaemon.skills.library import Library
from aidaemon.ui.pages import Page, route
from aidaemon.web.console.timeline import timeline
from aidaemon.web.console.visit import Visit

_PAGE = 50


@dataclass(frozen=True)
class TurnPages:
    transcripts: Transcripts
    library: Library

    @route("GET turns")
    async def _list(self, visit: Visit) -> Page:
        transcripts = self.transcripts
        name = visit["skill"]
        key = name and (await self.library.catalog(visit.actor.project)).get(name).key
        wanted = Filter(visit["channel"], visit["status"], key, visit.number("before"))
        turns = await transcripts.search(OWNER, wanted, _PAGE + 1)
        return Page(
            "turns",
            turns=turns[:_PAGE],
            more=len(turns) > _PAGE,
            channels=await transcripts.channels(),
        )

    @route("GET turn")
    async def _page(self, visit: Visit) -> Page:
        transcripts = self.transcripts
        turn = await transcripts.turn(OWNER, visit["id"])
        return Page("turn", turn=turn, spans=timeline(turn, await transcripts.steps(turn)))
