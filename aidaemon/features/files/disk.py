"""Seeing what takes up the disk, and freeing it. It tells sizes, and never a file's name."""

import asyncio
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from aidaemon.config.load import Config
from aidaemon.core import trees
from aidaemon.core.errors import NotFound, StorageError
from aidaemon.core.people import Actor
from aidaemon.core.reserve import spare
from aidaemon.core.stamps import check_stamp, stamp
from aidaemon.core.text import in_mb
from aidaemon.core.turns import Address
from aidaemon.engine import artifacts
from aidaemon.engine.space import Space
from aidaemon.features.scripts import PACKAGES_FOLDER
from aidaemon.skills import removed
from aidaemon.store import homes, workspaces
from aidaemon.store.database import Database

_ID_CHARS = 12
_NO_SUCH_ID = "Nothing is stored under that id. `aidaemon disk` lists them."


@dataclass(frozen=True)
class DiskEntry:
    id: str
    kind: str
    of: str
    bytes: int

    @property
    def stamp(self) -> str:
        return stamp(self.bytes)


@dataclass(frozen=True)
class Usage:
    # Largest first.
    stored: list[DiskEntry]
    # Beyond the reserve.
    free_bytes: int


@dataclass(frozen=True)
class Disk:
    config: Config
    db: Database
    space: Space

    async def usage(self, actor: Actor) -> Usage:
        actor.require_owner("see what everyone has stored")
        folders = await self._folders()
        sizes = await asyncio.to_thread(lambda: {f: trees.size(f) for f in folders})
        stored = [DiskEntry(_id(f), *folders[f], size) for f, size in sizes.items() if size]
        free = await asyncio.to_thread(spare, self.config.state_dir)
        return Usage(sorted(stored, key=lambda one: -one.bytes), max(0, free))

    async def find(self, actor: Actor, stored_id: str) -> DiskEntry:
        for one in (await self.usage(actor)).stored:
            if one.id == stored_id:
                return one
        raise NotFound(_NO_SUCH_ID)

    async def clear(self, actor: Actor, stored_id: str, shown: str | None = None) -> str:
        actor.require_owner("delete what others have stored")
        if found := [folder for folder in await self._folders() if _id(folder) == stored_id]:
            if shown is not None:
                size = await asyncio.to_thread(trees.size, found[0])
                check_stamp(shown, stamp(size), "What is stored there")
            return await self._remove(found)
        raise NotFound(_NO_SUCH_ID)

    async def here(self, actor: Actor, address: Address) -> str:
        workspace, state = self._workspace(address), self.config.state_dir
        share = await self.space.share(actor, {workspace: "workspace"})
        own = await asyncio.to_thread(trees.size, homes.homes_of(state, actor.scope))
        used, most = in_mb(share.sizes[workspace]), in_mb(self.space.folder_bytes)
        lines = [
            f"- This conversation's files: {used} of {most}",
            f"- Kept by skills: {in_mb(own)}",
        ]
        if share.total is not None and not actor.group:
            total = in_mb(sum(share.sizes.values()))
            lines.append(f"- All your conversations: {total} of {in_mb(share.total)}")
        return "\n".join(lines)

    async def clear_here(self, actor: Actor, address: Address, everything: bool) -> str:
        """`everything` is all of this person's, or of this group's."""
        if actor.group:
            actor.require_owner("delete a group's files")
        folders = [self._workspace(address)]
        if everything:
            begun = await self.db.read(workspaces.begun)
            folders += (self._workspace(at) for at, scope in begun.items() if scope == actor.scope)
            folders.append(homes.homes_of(self.config.state_dir, actor.scope))
        return await self._remove(folders)

    async def _remove(self, folders: Sequence[Path]) -> str:
        def remove() -> int:
            freed = 0
            for folder in folders:
                freed += trees.size(folder)
                trees.remove(folder)
            if any(map(Path.exists, folders)):
                raise StorageError("Some of it could not be deleted. Stop its jobs, and try again.")
            return freed

        with self.space.changing(folders):
            return f"Deleted {in_mb(await asyncio.to_thread(remove))}."

    def _workspace(self, address: Address) -> Path:
        return workspaces.workspace_of(self.config.state_dir, address).root

    async def _folders(self) -> dict[Path, tuple[str, str]]:
        """Each with its kind, and whose it is."""
        state, begun = self.config.state_dir, await self.db.read(workspaces.begun)

        def listed() -> dict[Path, tuple[str, str]]:
            whose = {homes.homes_of(state, scope): scope for scope in begun.values()}
            for address, scope in begun.items():
                place = " ".join(filter(None, astuple(address)))
                whose[self._workspace(address)] = f"{scope}, in {place}"
            found = {
                folder: (kind, whose.get(folder, "unknown"))
                for kind, top in (("workspace", workspaces.FOLDER), ("homes", homes.FOLDER))
                for folder in (state / top).glob("*")
            }
            return found | {
                state / artifacts.FOLDER: ("artifacts", "copies of the files that were sent"),
                state / removed.FOLDER: ("removed", "removed skills, with their homes"),
                self.config.cache_dir / PACKAGES_FOLDER: ("packages", "all skills"),
            }

        return await asyncio.to_thread(listed)


def _id(folder: Path) -> str:
    named = folder.parent.name not in (workspaces.FOLDER, homes.FOLDER)
    return folder.name if named else folder.name[:_ID_CHARS]
