"""Browsing registries, and installing a skill once its review has been read."""

from aiohttp import web

from aidaemon.core.errors import Forbidden, NotFound
from aidaemon.core.people import OWNER
from aidaemon.features.installs.operations import Prepared
from aidaemon.skills.install.review import SHORT_HASH, overrides
from aidaemon.ui.pages import link
from aidaemon.web.console.visit import Routes, Visit, done

_OFFERS = 50


async def _browse(visit: Visit) -> web.Response:
    registries = visit.services.config.settings.skills.registries
    return await visit.page("browse", has_registries=bool(registries))


async def _offers(visit: Visit) -> web.Response:
    """Apart from the page, since a registry may be slow."""
    found = await visit.operations.installs.browse(OWNER, visit["q"], _OFFERS)
    return await visit.page("offers", source="", **vars(found))


async def _fetch(visit: Visit) -> web.Response:
    installs = visit.operations.installs
    if visit["source"]:
        return await _next(visit, await installs.add(OWNER, visit["source"].strip(), visit["name"]))
    return await _next(visit, await installs.install(OWNER, visit["name"]))


async def _update(visit: Visit) -> web.Response:
    return await _next(visit, await visit.operations.installs.update(OWNER, visit["name"]))


async def _next(visit: Visit, prepared: Prepared) -> web.Response:
    if prepared.review:
        return done(then=link("review", ticket=prepared.review.ticket))
    if not prepared.choices:
        return done(prepared.message)
    offers = prepared.choices
    html = await visit.render(
        "offers", offers=offers, total=len(offers), problems=[], source=visit["source"]
    )
    return web.json_response({"message": prepared.message, "parts": {"offers": html}})


async def _review(visit: Visit) -> web.Response:
    installs = visit.operations.installs
    if not (review := await installs.review(OWNER, visit["ticket"])):
        raise NotFound("That review is over. Pick the skill again to see a new one.")
    texts = await installs.texts(OWNER, review.ticket)
    return await visit.page("review", review=review, texts=texts, short=review.hash[:SHORT_HASH])


async def _confirm(visit: Visit) -> web.Response:
    installs = visit.operations.installs
    review, override = await installs.review(OWNER, visit["ticket"]), visit["override"].strip()
    # The operation refuses too, but in words about a command's option.
    if review and review.blocked and not overrides(override, review):
        short = review.hash[:SHORT_HASH]
        raise Forbidden(f"{review.name} is blocked. To install it anyway, type `{short}`.")
    row = await installs.confirm(OWNER, visit["ticket"], visit["hash"], override)
    return done(f"Installed {row.name}.", link("skill", name=row.name))


async def _discard(visit: Visit) -> web.Response:
    await visit.operations.installs.discard(OWNER, visit["ticket"])
    return done("Nothing was installed.", "browse")


ROUTES: Routes = {
    "GET browse": _browse,
    "POST install/offers": _offers,
    "POST install/fetch": _fetch,
    "POST install/update": _update,
    "GET review": _review,
    "POST install/confirm": _confirm,
    "POST install/discard": _discard,
}
