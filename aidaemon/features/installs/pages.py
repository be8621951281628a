"""Browsing registries, and installing a skill once its review has been read."""

import logging
from dataclasses import dataclass

from aidaemon.core.errors import Forbidden, NotFound
from aidaemon.features.installs.operations import Installs, Prepared
from aidaemon.ui.pages import Done, Page, Visit, link, route

log = logging.getLogger(__name__)

_OFFERS = 50


@dataclass(frozen=True)
class InstallPages:
    installs: Installs
    has_registries: bool

    @route("GET browse")
    async def _browse(self, visit: Visit) -> Page:
        return Page("browse", has_registries=self.has_registries)

    @route("POST install/offers")
    async def _offers(self, visit: Visit) -> Page:
        """Apart from the page, since a registry may be slow."""
        found = await self.installs.browse(visit.actor, log.debug, visit["q"], _OFFERS)
        return Page("offers", source="", **vars(found))

    @route("POST install/fetch")
    async def _fetch(self, visit: Visit) -> Done:
        if source := visit["source"]:
            prepared = await self.installs.add(visit.actor, log.debug, source, visit["name"])
            return _next(prepared, source)
        return _next(await self.installs.install(visit.actor, log.debug, visit["name"]))

    @route("POST install/update")
    async def _update(self, visit: Visit) -> Done:
        return _next(await self.installs.update(visit.actor, log.debug, visit["name"]))

    @route("GET review")
    async def _review(self, visit: Visit) -> Page:
        if not (review := await self.installs.review(visit.actor, visit["ticket"])):
            raise NotFound("That review is over. Pick the skill again to see a new one.")
        texts = await self.installs.texts(visit.actor, review.ticket)
        return Page("review", review=review, texts=texts)

    @route("POST install/confirm")
    async def _confirm(self, visit: Visit) -> Done:
        ticket, override = visit["ticket"], visit["override"].strip()
        # The operation refuses too, but in words about a command's option.
        if (review := await self.installs.review(visit.actor, ticket)) and review.refuses(override):
            fix = f"To install it anyway, type `{review.short_hash}`."
            raise Forbidden(f"{review.name} is blocked. {fix}")
        row = await self.installs.confirm(visit.actor, ticket, visit["hash"], override)
        return Done(f"Installed {row.name}.", link("skill", name=row.name))

    @route("POST install/discard")
    async def _discard(self, visit: Visit) -> Done:
        await self.installs.discard(visit.actor, visit["ticket"])
        return Done("Nothing was installed.", "browse")


def _next(prepared: Prepared, source: str = "") -> Done:
    if prepared.review:
        return Done(then=link("review", ticket=prepared.review.ticket))
    if not (offers := prepared.choices):
        return Done(prepared.message)
    listing = Page("offers", offers=offers, total=len(offers), problems=[], source=source)
    return Done(prepared.message, parts={"offers": listing})
