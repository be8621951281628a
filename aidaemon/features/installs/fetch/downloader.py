"""From a source to one skill's files, or to a choice between several."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import dirname
from tempfile import mkdtemp
from urllib.parse import quote

from aidaemon.core.errors import NotFound
from aidaemon.core.text import did_you_mean
from aidaemon.core.trees import remove
from aidaemon.features.installs.fetch import clawhub, trees
from aidaemon.features.installs.fetch.git import GitRepository
from aidaemon.features.installs.fetch.listing import entries_in, name_from, readings_of
from aidaemon.features.installs.fetch.package import Download, package_at
from aidaemon.features.installs.fetch.remote import Remote
from aidaemon.features.installs.fetch.trees import FileTree, is_main
from aidaemon.features.installs.offers import Entry
from aidaemon.features.installs.sources import checked_path
from aidaemon.skills.folders import MAX_BYTES, Files, check_size
from aidaemon.skills.lockfile import Location
from aidaemon.skills.skill import slugify


@dataclass(frozen=True)
class Downloader:
    remote: Remote
    scratch: Path

    async def entries(self, source: Location) -> list[Entry]:
        async with self._opened(source) as (tree, source):
            return await entries_in(tree, source)

    async def package(
        self,
        source: Location,
        pick: str = "",
        *,
        name: str = "",
        commit: str = "",
        search: bool = False,
    ) -> Download | list[Entry]:
        """`pick` is one of an earlier choice. `name` is for a skill whose header gives none.

        With `search`, the skill of that `name` is found even if its folder has moved.
        """
        async with self._opened(source, commit) as (tree, source):
            if search and source.path not in tree.sizes and not tree.under(source.path):
                source = replace(source, path="")
            if source.path in tree.sizes and is_main(source.path):
                source = replace(source, path=dirname(source.path))
            inside = tree.under(source.path)
            whole = any(is_main(path) and "/" not in path for path in inside)
            if source.path in tree.sizes or (whole and (not pick or len(inside) == 1)):
                return await package_at(tree, source, name or pick)
            offered = await entries_in(tree, source)
            if not offered:
                raise NotFound(f"There is no skill in {source}. Give the folder of a SKILL.md.")
            if not pick and len(offered) > 1:
                if not search:
                    return offered
                pick = name
            entry, within = _picked(offered, pick)
            if (entry.source.url, entry.source.ref) == (source.url, source.ref):
                return await package_at(tree, entry.source, name)
        return await self._plugin(entry, within)

    async def _plugin(self, plugin: Entry, pick: str) -> Download | list[Entry]:
        """A marketplace's plugin from another repository. It can't send us on to a third."""
        async with self._opened(plugin.source) as (tree, source):
            offered = [e for e in await entries_in(tree, source) if e.source.url == source.url]
            if not offered:
                raise NotFound(f"The plugin {plugin.name} has no skills. Choose another.")
            if not pick and len(offered) > 1:
                return [replace(entry, name=f"{plugin.name}:{entry.name}") for entry in offered]
            return await package_at(tree, _picked(offered, pick)[0].source)

    @asynccontextmanager
    async def _opened(
        self, source: Location, commit: str = ""
    ) -> AsyncIterator[tuple[FileTree, Location]]:
        if source.kind == "path":
            yield await asyncio.to_thread(trees.on_disk, Path(source.url)), source
        elif source.kind == "files":
            yield trees.in_memory(await self._each_file(source), ""), source
        elif source.kind == "url":
            response = await self.remote.get(source.url, MAX_BYTES)
            yield await asyncio.to_thread(trees.downloaded, response.body, source.digest), source
        else:
            self.scratch.mkdir(parents=True, exist_ok=True)
            made = Path(mkdtemp(dir=self.scratch))
            try:
                if source.kind == "clawhub":
                    yield await clawhub.fetch(source, made, self.remote, commit), source
                else:
                    repository = GitRepository(source, made, self.remote)
                    yield await repository.fetch(commit), repository.source
            finally:
                remove(made)

    async def _each_file(self, source: Location) -> Files:
        check_size([0] * len(source.files))
        files: dict[str, bytes] = {}
        for path in map(checked_path, source.files):
            room = MAX_BYTES - sum(map(len, files.values()))
            files[path] = (await self.remote.get(source.url + quote(path), room)).body
        return files


def _picked(offered: list[Entry], pick: str) -> tuple[Entry, str]:
    """The entry, and for `plugin:skill` the part after the colon. With no pick, the first."""
    if not pick:
        return offered[0], ""
    for name, within in readings_of(pick):
        exact = [entry for entry in offered if entry.name == name]
        alike = [e for e in offered if slugify(name) in map(slugify, (e.name, name_from(e.source)))]
        if len(found := exact or alike) == 1:
            return found[0], within
    hint = did_you_mean(pick, [entry.name for entry in offered])
    raise NotFound(f'No one skill there is called "{pick}".{hint or " Give no name to list them."}')
