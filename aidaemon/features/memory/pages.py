"""What the daemon remembers about its owner."""

from dataclasses import dataclass

from aidaemon.core.words import fold
from aidaemon.features.memory.operations import Memory
from aidaemon.ui.pages import Done, MenuEntry, Page, Visit, route

MENU = MenuEntry("facts", "Facts", "M7 3h10a1 1 0 0 1 1 1v17l-6-4-6 4V4a1 1 0 0 1 1-1z")
_MOST = 200


@dataclass(frozen=True)
class FactPages:
    memory: Memory

    @route("GET facts")
    async def _list(self, visit: Visit) -> Page:
        facts = await self.memory.facts(visit.actor)
        if query := visit["q"].strip():
            # Full-text search needs whole words, but the list follows each letter that is typed.
            found = set(await self.memory.facts(visit.actor, query))
            facts = [
                fact
                for fact in facts
                if fact in found or fold(query) in fold(f"{fact.category} {fact.key} {fact.value}")
            ]
        return Page("facts", facts=facts[:_MOST], total=len(facts))

    @route("POST fact/save")
    async def _save(self, visit: Visit) -> Done:
        save = self.memory.add if visit["new"] else self.memory.remember
        fact = await save(visit.actor, visit["category"], visit["key"], visit["value"])
        return Done(f"Saved {fact.key}.")

    @route("POST fact/forget")
    async def _forget(self, visit: Visit) -> Done:
        return Done(await self.memory.forget(visit.actor, f"#{visit.number('id')}"))
