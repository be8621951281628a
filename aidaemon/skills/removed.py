"""Skills that were taken out of the library: where their files are kept, and the way back."""

import asyncio
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from aidaemon.core.clock import Clock
from aidaemon.core.errors import Conflict
from aidaemon.core.text import well_formed
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.skill import Skill
from aidaemon.store import removed_skills as store
from aidaemon.store.database import Database
from aidaemon.store.removed_skills import Removed

FOLDER = "removed-skills"


@dataclass(frozen=True)
class RemovedSkills:
    library: Path
    folder: Path
    db: Database
    clock: Clock

    async def listed(self, catalog: Catalog) -> list[Removed]:
        """Latest first, with those that were deleted by hand."""
        vanished = await self.db.read(store.vanished, {skill.id for skill in catalog.skills})
        removed = await asyncio.to_thread(self._remaining, await self.db.read(store.listed))
        return sorted([*vanished, *removed], key=lambda one: -one.at)

    async def take_out(self, skill: Skill, with_past: bool) -> Path:
        entry = entry_of(skill)
        kept = await asyncio.to_thread(self.set_aside, entry)
        paths = str(entry.relative_to(self.library)), str(kept.relative_to(self.folder))
        await self.db.write(store.add, skill.id, skill.name, *paths, self.clock(), with_past)
        return kept

    def obstacle(self, removed: Removed, catalog: Catalog) -> Skill | None:
        """The skill that has its name or its place now."""
        namesake = catalog.find(removed.skill_id)
        if removed.revisions and namesake and namesake.source == "library":
            return namesake
        place = str(self.library / removed.place)
        there = (s for s in catalog.skills if s.file == place or s.file.startswith(f"{place}/"))
        return next(there, None) if removed.place else None

    async def put_back(self, removed: Removed, catalog: Catalog) -> bool:
        """Its versions and settings and, if they are still kept, its files. True if they were."""
        place, kept = self.library / removed.place, self.folder / removed.kept
        has_files = bool(removed.kept) and await asyncio.to_thread(os.path.lexists, kept)
        taken = has_files and await asyncio.to_thread(os.path.lexists, place)
        if (other := self.obstacle(removed, catalog)) or taken:
            file = well_formed(other.file if other else str(place))
            raise Conflict(f"{file} is in the way of {removed.name}. Remove that first.")
        # Before the files, so that a crash in between can't show it to everyone.
        await self.db.write(store.take_back, removed)
        if has_files:
            await asyncio.to_thread(_move, kept, place)
        return has_files

    async def unclaimed(self, name: str) -> Path | None:
        """The latest folder of this name that was set aside and belongs to no listed skill."""
        claimed = {self.folder / one.kept for one in await self.db.read(store.listed)}
        return max(set(self.folder.glob(f"*/{name}/")) - claimed, default=None)

    def set_aside(self, entry: Path, copy: bool = False) -> Path:
        kept = self.folder / str(time.time_ns()) / entry.name
        kept.parent.mkdir(parents=True)
        (shutil.copy if copy else shutil.move)(entry, kept)
        return kept

    def _remaining(self, removed: list[Removed]) -> list[Removed]:
        """Of one without versions, nothing is left once its kept files are deleted."""
        return [one for one in removed if one.revisions or os.path.lexists(self.folder / one.kept)]


def entry_of(skill: Skill) -> Path:
    """Its folder or its single file. The path of a folder that can't be read is that folder."""
    return skill.folder if skill.folder and skill.path.is_file() else skill.path


def _move(entry: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(entry, to)
