"""Proposals for skills: reviewing them, and making one."""

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.web.console.rendering import link
from aidaemon.web.console.visit import Routes, Visit, done


async def _learning(visit: Visit) -> web.Response:
    candidates = await visit.operations.candidates.list(OWNER, decided=True)
    return await visit.page("learning", candidates=candidates[::-1])


async def _page(visit: Visit) -> web.Response:
    candidate = await visit.operations.candidates.show(OWNER, visit.number("id"))
    return await visit.page("candidate", candidate=candidate)


async def _form(visit: Visit) -> web.Response:
    return await visit.page("propose")


async def _propose(visit: Visit) -> web.Response:
    candidates = visit.operations.candidates
    made = await candidates.improve(OWNER, visit["title"], visit["skill"], visit["text"])
    return done("Proposed. Nothing changes until you accept it.", link("candidate", id=made["id"]))


async def _edit(visit: Visit) -> web.Response:
    await visit.operations.candidates.edit(OWNER, visit.number("id"), visit["text"])
    return done("Saved. It still waits for your decision.")


async def _accept(visit: Visit) -> web.Response:
    return done(await visit.operations.candidates.accept(OWNER, visit.number("id")), "learning")


async def _reject(visit: Visit) -> web.Response:
    return done(await visit.operations.candidates.reject(OWNER, visit.number("id")), "learning")


ROUTES: Routes = {
    "GET learning": _learning,
    "GET candidate": _page,
    "GET propose": _form,
    "POST candidate/propose": _propose,
    "POST candidate/edit": _edit,
    "POST candidate/accept": _accept,
    "POST candidate/reject": _reject,
}
