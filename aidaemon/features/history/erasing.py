"""Erasing any text from the past."""

from collections import Counter
from dataclasses import dataclass

from aidaemon.core.people import Actor
from aidaemon.engine.eraser import Eraser, erasure_of, report
from aidaemon.store import erasing
from aidaemon.store.database import Database
from aidaemon.store.erasing import Place, Reach

_SHOWN_OF_A_KIND = 20


@dataclass(frozen=True)
class Erasing:
    db: Database
    eraser: Eraser

    async def find(self, actor: Actor, text: str) -> tuple[list[Place], int]:
        """The first places of each kind that `erase` would change, and how many there are."""
        reach, shown, seen = await self._readable(actor), [], Counter[str]()
        async for place in self.eraser.places(reach, await erasure_of(text)):
            seen[place.noun] += 1
            if seen[place.noun] <= _SHOWN_OF_A_KIND:
                shown.append(place)
        return shown, seen.total()

    async def erase(self, actor: Actor, text: str) -> str:
        return report(await self.eraser.erase(await self._readable(actor), await erasure_of(text)))

    async def erase_here(self, actor: Actor, text: str, turn_id: str) -> str:
        """From the past of this person, or of this group."""
        if actor.group:
            actor.require_owner("erase a text from a group's past")
        reach = await self.eraser.reach(actor, turn_id)
        return report(await self.eraser.erase(reach, await erasure_of(text)))

    async def _readable(self, actor: Actor) -> Reach:
        """Whether a text is in another person's private chat must not show."""
        actor.require_owner("erase a text from several chats")
        scopes = {actor.scope, *await self.db.read(erasing.scopes)}
        return Reach(sorted(filter(actor.may_read, scopes)))
