"""What is being learnt, and the proposals that wait for review."""

import asyncio

from aiohttp import web

from aidaemon.core.people import OWNER
from aidaemon.ui.pages import link
from aidaemon.web.console.visit import Routes, Visit, done

_MOST_SHOWN = 30


async def _learning(visit: Visit) -> web.Response:
    learning = visit.operations.learning
    candidates = (await visit.operations.candidates.list(OWNER, decided=True))[::-1]
    procedures = await learning.procedures(OWNER)
    return await visit.page(
        "learning",
        pending=[one for one in candidates if one["status"] == "pending"],
        decided=[one for one in candidates if one["status"] != "pending"][:_MOST_SHOWN],
        procedures=procedures[:_MOST_SHOWN],
        overview=await learning.overview(OWNER),
        needed=visit.services.config.settings.skills.promotion.min_successes,
    )


async def _promote(visit: Visit) -> web.Response:
    # Leaving the page must not cut a run short.
    outcomes = await asyncio.shield(visit.operations.learning.promote(OWNER))
    said = [f"{one.skill or 'A draft'}: {one.status}. {one.note}".strip() for one in outcomes]
    return done(" ".join(said) or "Nothing is ready to be promoted yet.")


async def _keep(visit: Visit) -> web.Response:
    return done(await visit.operations.learning.keep(OWNER, visit["lesson"]))


async def _undo(visit: Visit) -> web.Response:
    return done(await visit.operations.learning.undo(OWNER, visit["lesson"]))


async def _page(visit: Visit) -> web.Response:
    candidate = await visit.operations.candidates.show(OWNER, visit.number("id"))
    return await visit.page("candidate", candidate=candidate)


async def _form(visit: Visit) -> web.Response:
    return await visit.page("propose")


async def _propose(visit: Visit) -> web.Response:
    candidates = visit.operations.candidates
    made = await candidates.improve(visit.actor, visit["title"], visit["skill"], visit["text"])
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
    "POST learning/promote": _promote,
    "POST learning/keep": _keep,
    "POST learning/undo": _undo,
    "GET candidate": _page,
    "GET propose": _form,
    "POST candidate/propose": _propose,
    "POST candidate/edit": _edit,
    "POST candidate/accept": _accept,
    "POST candidate/reject": _reject,
}
