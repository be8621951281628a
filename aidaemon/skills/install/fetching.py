"""From a source to one skill's files, or to a choice between several."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from posixpath import dirname
from urllib.parse import quote

from aidaemon.core.errors import InvalidInput, NotFound
from aidaemon.core.folder import Folder
from aidaemon.core.text import did_you_mean
from aidaemon.core.trees import Temporary
from aidaemon.skills.install import clawhub, trees
from aidaemon.skills.install.files import MAIN, MAX_BYTES, Files, check_size, checked_path
from aidaemon.skills.install.git import GitRepository
from aidaemon.skills.install.hidden import text_of
from aidaemon.skills.install.listing import (
    Entry,
    entries_in,
    is_main,
    name_from,
    readings_of,
    under,
)
from aidaemon.skills.install.plugins import plugin_files
from aidaemon.skills.install.remote import Remote, Report
from aidaemon.skills.install.sources import Source
from aidaemon.skills.install.trees import Tree
from aidaemon.skills.manifest import INSTRUCTIONS, MANIFESTS
from aidaemon.skills.safeyaml import BrokenSkill
from aidaemon.skills.skill import slugify
from aidaemon.skills.skillfile import SkillFile, parse_skill

_PAGE = re.compile(r"\s*(<!--.*?-->\s*|<\?xml.*?>\s*)*+<(!doctype|html|head|body)\b", re.I | re.S)


@dataclass(frozen=True)
class Package:
    source: Source
    revision: str
    files: Files
    skill: SkillFile
    # By path, the reason.
    left_out: dict[str, str]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fetching:
    remote: Remote
    scratch: Path
    report: Report

    async def entries(self, source: Source) -> list[Entry]:
        async with self._opened(source, "") as (tree, source):
            return await entries_in(tree, source)

    async def package(
        self,
        source: Source,
        pick: str = "",
        *,
        name: str = "",
        commit: str = "",
        search: bool = False,
    ) -> Package | list[Entry]:
        """`pick` is one of an earlier choice. `name` is for a skill whose header gives none.

        With `search`, the skill of that `name` is found even if its folder has moved.
        """
        async with self._opened(source, commit) as (tree, source):
            if search and source.path not in tree.sizes and not under(tree, source.path):
                source = replace(source, path="")
            if source.path in tree.sizes and is_main(source.path):
                source = replace(source, path=dirname(source.path))
            inside = under(tree, source.path)
            whole = any(is_main(path) and "/" not in path for path in inside)
            if source.path in tree.sizes or (whole and (not pick or len(inside) == 1)):
                return await _package(tree, source, name or pick)
            offered = await entries_in(tree, source)
            if not offered:
                raise NotFound(f"There is no skill in {source}. Give the folder of a SKILL.md.")
            if not pick and len(offered) > 1:
                if not search:
                    return offered
                pick = name
            entry, within = _picked(offered, pick) if pick else (offered[0], "")
            if (entry.source.url, entry.source.ref) == (source.url, source.ref):
                return await _package(tree, entry.source, name)
        return await self._plugin(entry, within)

    async def _plugin(self, plugin: Entry, pick: str) -> Package | list[Entry]:
        """A marketplace's plugin from another repository. It can't send us on to a third."""
        async with self._opened(plugin.source, "") as (tree, source):
            offered = [e for e in await entries_in(tree, source) if e.source.url == source.url]
            if not offered:
                raise NotFound(f"The plugin {plugin.name} has no skills. Choose another.")
            if not pick and len(offered) > 1:
                return [replace(entry, name=f"{plugin.name}:{entry.name}") for entry in offered]
            return await _package(tree, (_picked(offered, pick)[0] if pick else offered[0]).source)

    @asynccontextmanager
    async def _opened(self, source: Source, commit: str) -> AsyncIterator[tuple[Tree, Source]]:
        if source.kind == "git":
            self.scratch.mkdir(parents=True, exist_ok=True)
            with Temporary(self.scratch, "tmp") as made:
                repository = GitRepository(source, Path(made), self.remote, self.report)
                yield await repository.fetch(commit), repository.source
        elif source.kind == "clawhub":
            async with AsyncExitStack() as stack:
                yield await self._from_clawhub(source, commit, stack), source
        elif source.kind == "files":
            yield trees.in_memory(await self._each_file(source), ""), source
        elif source.kind == "url":
            response = await self.remote.get(source.url, MAX_BYTES, self.report)
            yield await asyncio.to_thread(_downloaded, response.body, source.digest), source
        else:
            yield await asyncio.to_thread(_local, Path(source.url)), source

    async def _from_clawhub(self, source: Source, revision: str, stack: AsyncExitStack) -> Tree:
        release = await clawhub.release(self.remote, source, revision, self.report)
        if isinstance(release.content, Source):
            tree, place = await stack.enter_async_context(self._opened(release.content, ""))
            paths = under(tree, place.path)
        else:
            tree = await asyncio.to_thread(_downloaded, release.content)
            paths = {path: path for path in tree.sizes if path not in clawhub.ADDED_FILES}
        own = trees.part_of(tree, paths)
        return replace(own, revision=release.revision, warnings=release.warnings)

    async def _each_file(self, source: Source) -> Files:
        check_size([0] * len(source.files))
        files: dict[str, bytes] = {}
        for path in map(checked_path, source.files):
            room = MAX_BYTES - sum(map(len, files.values()))
            files[path] = (await self.remote.get(source.url + quote(path), room, self.report)).body
        return files


def _downloaded(data: bytes, promised: str = "") -> Tree:
    digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
    if promised and promised.lower() != digest:
        raise InvalidInput(
            f"The download's digest is {digest[:19]}, not the one that was promised. It was "
            "changed or damaged. Try again later, or tell its publisher."
        )
    return trees.in_memory(
        trees.unarchive(data) if trees.is_archive(data) else {MAIN: data}, digest
    )


def _local(path: Path) -> Tree:
    if not path.is_file():
        return trees.on_disk(path)
    if is_main(path.name):
        return trees.on_disk(path.parent)
    path = path.resolve()
    return _downloaded(Folder(path.parent, str(path.parent)).read(path.name, MAX_BYTES))


def _picked(offered: list[Entry], pick: str) -> tuple[Entry, str]:
    """The entry, and for `plugin:skill` the part after the colon."""
    for name, within in readings_of(pick):
        exact = [entry for entry in offered if entry.name == name]
        alike = [e for e in offered if slugify(name) in map(slugify, (e.name, name_from(e.source)))]
        if len(found := exact or alike) == 1:
            return found[0], within
    hint = did_you_mean(pick, [entry.name for entry in offered])
    raise NotFound(f'No one skill there is called "{pick}".{hint or " Give no name to list them."}')


async def _package(tree: Tree, source: Source, name: str = "") -> Package:
    inside = {MAIN: source.path} if source.path in tree.sizes else under(tree, source.path)
    files = await _read(tree, inside)
    skill = await asyncio.to_thread(_parsed, files[MAIN], name or name_from(source))
    if more := await asyncio.to_thread(plugin_files, tree, source.path, skill.body):
        inside = more | inside
        files = await _read(tree, inside)
    left_out = {own: "It is a link" for own, path in inside.items() if tree.sizes[path] is None}
    left_out |= dict.fromkeys(_rivals(files), f"It would be loaded in place of {MAIN}")
    kept = {path: data for path, data in files.items() if path not in left_out}
    return Package(source, tree.revision, kept, skill, left_out, tree.warnings)


async def _read(tree: Tree, inside: dict[str, str]) -> Files:
    sizes = {path: size for path in inside.values() if (size := tree.sizes[path]) is not None}
    check_size(sizes.values())
    content = await tree.read(list(sizes))
    return _laid_out([(own, content[path]) for own, path in inside.items() if path in content])


def _rivals(files: Files) -> list[str]:
    """Paths that the library would prefer to the main file, which is the one under review."""
    tops = {path: path.partition("/")[0].casefold() for path in files if path != MAIN}
    manifests = MANIFESTS if INSTRUCTIONS in tops.values() else ()
    return [path for path, top in tops.items() if top in manifests or is_main(top)]


def _laid_out(found: list[tuple[str, bytes]]) -> Files:
    """With one main file, so that the text under review is the one that gets loaded."""
    paths = [MAIN if "/" not in path and is_main(path) else checked_path(path) for path, _ in found]
    folded = {path.casefold() for path in paths}
    folders = {str(parent) for path in folded for parent in PurePosixPath(path).parents}
    if len(folded) < len(paths) or folded & folders or "" in folded:
        raise InvalidInput("Two of the skill's files have the same name. Use another source.")
    if MAIN not in paths:
        raise InvalidInput("Its SKILL.md is a link. Give the path that the link leads to.")
    return {path: data for path, (_, data) in zip(paths, found, strict=True)}


def _parsed(data: bytes, name: str) -> SkillFile:
    text = (text_of(data[:20_000]) or "").strip()
    if _PAGE.match(text) or re.match(r'\[?\s*\{\s*"', text):
        raise InvalidInput(
            f"That is {'an HTML page' if text[0] == '<' else 'JSON'}, not a skill. Give the URL of "
            "the raw file, or one that ends in .git; a registry goes in skills.registries."
        )
    try:
        return parse_skill(data, name)
    except BrokenSkill as error:
        raise InvalidInput(f"The skill can't be read: {error}") from None
