"""The list of turns, and each one's trace."""

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.store.transcripts import Filter
from aidaemon.web.console.timeline import timeline
from aidaemon.web.console.visit import Routes, Visit, done

_PAGE = 50


async def _list(visit: Visit) -> web.Response:
    transcripts = visit.operations.transcripts
    name = visit["skill"]
    key = name and (await visit.operations.editing.standing(visit.actor, name)).key
    wanted = Filter(visit["channel"], visit["status"], key, visit.number("before"))
    turns = await transcripts.search(OWNER, wanted, _PAGE + 1)
    return await visit.page(
        "turns", turns=turns[:_PAGE], more=len(turns) > _PAGE, channels=await transcripts.channels()
    )


async def _page(visit: Visit) -> web.Response:
    transcripts = visit.operations.transcripts
    turn = await transcripts.turn(OWNER, visit["id"])
    return await visit.page("turn", turn=turn, spans=timeline(turn, await transcripts.steps(turn)))


async def _save_case(visit: Visit) -> web.Response:
    turn = await visit.operations.transcripts.turn(OWNER, visit["id"])
    return done((await visit.operations.evals.save(OWNER, turn.id)).message)


ROUTES: Routes = {"GET turns": _list, "GET turn": _page, "POST turn/save-case": _save_case}
