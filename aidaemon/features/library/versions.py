"""A skill's past: its versions, how each did, and the way back."""

import asyncio
from dataclasses import dataclass, replace

from aidaemon.core.clock import Clock
from aidaemon.core.diffs import difference
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import Conflict, NotFound
from aidaemon.core.people import Actor
from aidaemon.features.installs import diff_folders
from aidaemon.features.library.operations import LATELY_SECS
from aidaemon.features.library.store import Stats, outcomes
from aidaemon.skills.library import Library
from aidaemon.skills.skill import skill_id, slugify
from aidaemon.store import skills as store
from aidaemon.store.database import Database


@dataclass(frozen=True)
class Versions:
    db: Database
    library: Library
    clock: Clock

    async def history(self, actor: Actor, name: str) -> list[store.Version]:
        """Oldest first. A removed skill still has one."""
        actor.require_owner("see a skill's history")
        catalog = await self.library.catalog(actor.project)
        known = catalog.find(name)
        versions = await self.db.read(
            store.versions, known.key if known else skill_id(slugify(name))
        )
        if not versions:
            raise NotFound(
                f"{catalog.get(name).name} has never been readable, so it has no history."
            )
        return versions

    async def diff(
        self, actor: Actor, name: str, old: int | None = None, new: int | None = None
    ) -> str:
        """By default, what the latest revision changed."""
        versions = await self.history(actor, name)
        after = _revision(versions, new) if new else versions[-1]
        before = (
            _revision(versions, old) if old else _revision(versions, max(after.revision - 1, 1))
        )
        if before.folder_hash and after.folder_hash:
            folders = [
                (await self.library.installed.kept(version))[0] for version in (before, after)
            ]
            return await asyncio.to_thread(diff_folders, *folders)
        texts = [decode_text(await self._content(version)) for version in (before, after)]
        names = f"revision {before.revision}", f"revision {after.revision}"
        return await asyncio.to_thread(difference, texts[0], texts[1], *names)

    async def rollback(self, actor: Actor, name: str, revision: int | None = None) -> str:
        """The old text becomes a new revision, so this too can be undone."""
        actor.require_owner("change skills")
        await self.library.keep_folder(name)
        versions = await self.history(actor, name)
        catalog = await self.library.catalog(actor.project)
        current = catalog.find(versions[-1].skill_id.rpartition("/")[2])
        if revision:
            wanted = _revision(versions, revision)
        elif current is None or not current.revision:
            wanted = versions[-1]
        else:
            wanted = _previous(versions)
        if current and current.header.hash == wanted.hash and wanted.same_as(versions[-1]):
            raise Conflict(f"{wanted.name} has the text of revision {wanted.revision} already.")
        if current and current.project:
            skill = await self.library.change(current, await self._content(wanted), actor.person)
        else:
            skill = await self.library.restore(wanted, await self._content(wanted), actor.person)
        what = "files" if wanted.folder_hash else "text"
        return f"{skill.name} is back at the {what} of revision {wanted.revision}."

    async def stats(self, actor: Actor, name: str = "") -> list[Stats]:
        actor.require_owner("see how skills are used")
        catalog = await self.library.catalog(actor.project)
        skills = [catalog.get(name)] if name else catalog.enabled
        uses, first_seen = await self.db.read(outcomes), await self.db.read(store.first_seen)
        rows = []
        for skill in skills:
            own = uses.get(skill.key) or [Stats(skill.name)]
            since = first_seen.get(skill.key, self.clock())
            unused = max(since, *(use.last_used or 0 for use in own)) < self.clock() - LATELY_SECS
            rows += [replace(use, name=skill.name, unused=unused) for use in own]
        return sorted(rows, key=lambda row: not row.uses)

    async def _content(self, version: store.Version) -> bytes:
        return await self.db.read(store.content, version.skill_id, version.revision)


def _revision(versions: list[store.Version], number: int) -> store.Version:
    for version in versions:
        if version.revision == number:
            return version
    raise NotFound(f"There is no revision {number}. They run from 1 to {versions[-1].revision}.")


def _previous(versions: list[store.Version]) -> store.Version:
    """The one before this text first appeared, so that rolling back twice goes two back."""
    if len(versions) == 1:
        raise Conflict(f"{versions[0].name} has only one revision.")
    first = next(n for n, version in enumerate(versions) if version.same_as(versions[-1]))
    return versions[first - 1 if first else -2]
