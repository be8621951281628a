"""Keeps the catalog of the common sources in step with the disk."""

import asyncio
from collections.abc import Sequence

from aidaemon.skills.catalog import Catalog
from aidaemon.skills.changes import Changes
from aidaemon.skills.scan import Scanner
from aidaemon.skills.sources import Found
from aidaemon.skills.walk import discover

# A message waits while up to so many files are looked over.
_FEW = 1000


class Current:
    def __init__(self, changes: Changes, scanner: Scanner) -> None:
        self.catalog = Catalog(())
        self._changes = changes
        self._scanner = scanner
        self._looking: asyncio.Task[None] | None = None

    def close(self) -> None:
        if self._looking:
            self._looking.cancel()
        self._changes.close()

    async def refreshed(self, author: str | None = None) -> Catalog:
        """One call at a time."""
        changed, doubted = self._changes.take(), self._changes.take_doubt()
        self._scanner.is_behind |= doubted
        # First, or the look would take these changes for missed ones, and have everything read.
        await self._follow(changed, author)
        if doubted:
            self._looking = asyncio.create_task(self._look_over(), name="skill-folders")
            if len(self.catalog.skills) <= _FEW:
                await asyncio.wait([self._looking])
                await self._follow(self._changes.take(), author)
        return self.catalog

    async def _follow(self, changed: set[str], author: str | None) -> None:
        if changed or self._scanner.is_behind:
            try:
                skills = await self._scanner.scan(author, changed=changed)
                if skills != self.catalog.skills:
                    self.catalog = await asyncio.to_thread(Catalog(skills).prepared)
            except BaseException:
                self._changes.assume_changed()
                raise

    async def _look_over(self) -> None:
        known, roots = self._scanner.files, self._scanner.roots
        if await asyncio.to_thread(lambda: _states(discover(roots)) != _states(known)):
            self._changes.assume_changed()


def _states(files: Sequence[Found]) -> set[tuple[str, ...]]:
    return {(found.file, found.signature, found.error, found.plugin) for found in files}
