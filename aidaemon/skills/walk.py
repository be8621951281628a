"""Walks the sources for skill files, and on a later walk reads only where something changed."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from aidaemon.skills.changes import identity
from aidaemon.skills.manifest import INSTRUCTIONS, MANIFESTS
from aidaemon.skills.project.files import is_settled
from aidaemon.skills.skill import PLUGIN_FOLDER, Format, Source
from aidaemon.skills.sources import (
    MAX_DEPTH,
    MAX_SKILLS,
    POLICY,
    SHIPPED,
    Found,
    Root,
    builtin_folder,
    unreadable,
)

_MARKDOWN = re.compile(r"(.+?)\.(?:md|markdown)(?:\.txt)?", re.IGNORECASE)
_NOT_A_SKILL = re.compile(
    r"(?i:readme|licen[cs]e|changelog|contributing|code_of_conduct)(\.[\w-]+|[-_](?:[A-Z]{2,}|[a-z]{2}(?:[-_][A-Z]{2})?))?"
    r"|SECURITY|AGENTS|CLAUDE|NOTICE"
)
_TOO_DEEP = f"It lies over {MAX_DEPTH} folders deep, so it is not searched. Move it up."
_LEADS_OUT = "It is a link that leads out of the project. Put the skill itself in the repository."
_NO_SKILL = (
    "This folder is no skill. Give it a SKILL.md, or a skill.yaml and an instructions.md, "
    "or move it elsewhere."
)
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "__MACOSX")


class _Place(NamedTuple):
    """What, besides its entries, decides how a folder is read."""

    source: Source
    depth: int = 0
    plugin: str = ""


class _Listing(NamedTuple):
    identity: tuple[int, int]
    place: _Place
    # Its skill files and, as paths, the folders to go into, which are at the place `inner`.
    items: tuple[Found | str, ...]
    inner: _Place
    links: Collection[str]
    # Whether a change to any of the items would be told.
    watched: bool


Listings = dict[str, _Listing]


def discover(roots: Sequence[Root]) -> list[Found]:
    return Walk(lambda _: None, {}).files(roots)


class Walk:
    """`watch` is called on a folder before it is read, so no change slips by.

    `earlier` holds the `listings` of the last walk, and `changed` the paths told since. A file that
    isn't read again gives the very same Found.
    """

    def __init__(
        self, watch: Callable[[str], None], earlier: Listings, changed: Collection[str] = ()
    ) -> None:
        self.listings: Listings = {}
        self._watch, self._earlier, self._changed = watch, earlier, changed
        self._relisted = {_folder_above(path, earlier) for path in changed}
        self._found: list[Found] = []
        self._room = 0
        self._seen: set[tuple[int, int]] = set()
        self._within: Path | None = None
        self._top = Path()
        builtin = builtin_folder()
        self._shipped = {identity(builtin / name) for name in SHIPPED}

    def files(self, roots: Sequence[Root]) -> list[Found]:
        """Each file once."""
        for root in roots:
            self._within, self._top, path = root.within, root.path, str(root.path)
            self._room = len(self._found) + MAX_SKILLS
            if root.source == "docs":
                self._add(self._file(path, root.path.stem, root.source, "document"))
            elif os.path.lexists(path):
                self._visit(path, _Place(root.source), trusted=True, linked=True)
            if len(self._found) > self._room:
                error = f"It holds over {MAX_SKILLS:,} skills; the rest are left out. Remove some."
                self._found[-1] = Found(path, root.path.name, root.source, "markdown", "", error)
        return self._found

    def _visit(self, folder: str, place: _Place, trusted: bool, linked: bool) -> None:
        """Unless it is `trusted`, a folder above has changed, and so may all beneath it."""
        listing = self._earlier.get(folder) if trusted and folder not in self._changed else None
        if listing and (
            listing.place != place or (linked and listing.identity != identity(folder))
        ):
            listing = None
        if listing and listing.identity in self._seen:
            return
        trusted = listing is not None
        if listing is None or not listing.watched or folder in self._relisted:
            listing = self._read(folder, place, listing)
            if listing is None:
                return
        self._seen.add(listing.identity)
        self.listings[folder] = listing
        before = len(self._found)
        for item in listing.items:
            if len(self._found) > self._room:
                return
            if isinstance(item, str):
                self._visit(item, listing.inner, trusted, item in listing.links)
            else:
                self._add(item)
        empty = self._within and place.depth == 1 and len(self._found) == before
        if empty and all(isinstance(item, str) for item in listing.items):
            self._report(folder, place, _NO_SKILL)

    def _add(self, file: Found) -> None:
        if file.identity not in self._seen:
            self._found.append(file)
            if file.identity:
                self._seen.add(file.identity)

    def _report(self, folder: str, place: _Place, error: str) -> None:
        self._add(Found(folder, Path(folder).name, place.source, "SKILL.md", error=error))

    def _read(self, folder: str, place: _Place, earlier: _Listing | None) -> _Listing | None:
        if place.depth > MAX_DEPTH or self._leads_out(folder):
            self._report(folder, place, _TOO_DEEP if place.depth > MAX_DEPTH else _LEADS_OUT)
            return None
        try:
            info = os.stat(folder)  # noqa: PTH116 (Path is too slow for 10,000 skills)
            if (own := (info.st_dev, info.st_ino)) in self._seen:
                return None
            self._watch(folder)
            with os.scandir(folder) as listed:
                entries = {entry.name: entry for entry in listed}
        except OSError as error:
            self._watch_target(folder)
            self._report(folder, place, unreadable(error))
            return None
        plugin = place.plugin
        # In a marketplace, a plugin needs no manifest of its own.
        is_plugin = ".claude-plugin" in entries or (plugin and "skills" in entries)
        plugin = folder if is_plugin and self._is_apart(folder) else plugin
        entries = {name: entries[name] for name in sorted(entries) if name[0] != "."}
        links = {entry.path for entry in entries.values() if entry.is_symlink()}
        skill = self._skill_in(folder, entries, place.source, plugin) if place.depth else None
        items = (skill,) if skill else tuple(self._inside(entries, place, earlier))
        watched = not links and all(isinstance(item, str) or item.watched for item in items)
        inner = place if skill else _Place(place.source, place.depth + 1, plugin)
        return _Listing(own, place, items, inner, links or (), watched)

    def _skill_in(
        self, folder: str, entries: dict[str, os.DirEntry[str]], source: Source, plugin: str
    ) -> Found | None:
        alias = os.path.basename(folder)  # noqa: PTH119
        main = next((name for name in entries if _stem(name).upper() == "SKILL"), None)
        manifest = next((name for name in entries if name in MANIFESTS), None)
        # Some skills have a skill.yaml for another tool, beside their SKILL.md.
        if manifest and (not main or INSTRUCTIONS in entries):
            return self._file(entries[manifest].path, alias, source, "skill.yaml")
        if not main:
            return None
        # A link doesn't count, since it could lead anywhere.
        if (copied := entries.get(PLUGIN_FOLDER)) and copied.is_dir(follow_symlinks=False):
            plugin = copied.path
        policy = self._policy(folder) if "agents" in entries else ""
        file = self._file(entries[main].path, alias, source, "SKILL.md", policy)
        return replace(file, plugin=plugin) if plugin else file

    def _inside(
        self, entries: dict[str, os.DirEntry[str]], place: _Place, earlier: _Listing | None
    ) -> Iterator[Found | str]:
        files = (item for item in (earlier.items if earlier else ()) if not isinstance(item, str))
        same = {f.file: f for f in files if f.watched and f.file not in self._changed}
        # In a project, other tools read no loose files here, so a note must not become a skill.
        no_files = self._within and place.depth
        for name, entry in entries.items():
            if no_files and _stem(name):
                continue
            if _is_folder(entry):
                if name not in _SKIPPED_FOLDERS:
                    yield entry.path
            elif entry.path in same:
                yield same[entry.path]
            elif (stem := _stem(name)) and not _NOT_A_SKILL.fullmatch(stem):
                yield self._file(entry.path, stem, place.source, "markdown")

    def _is_apart(self, folder: str) -> bool:
        """Jobs may read a plugin, so it can't be the source's folder, home, or above either."""
        real = os.path.realpath(folder)
        wider = (os.path.realpath(os.path.expanduser(path)) for path in (self._top, "~"))  # noqa: PTH111
        return not self._leads_out(folder) and not any(Path(p).is_relative_to(real) for p in wider)

    def _policy(self, folder: str) -> str:
        self._watch(str((file := Path(folder, POLICY)).parent))
        return str(file) if os.path.isfile(file) else ""  # noqa: PTH113

    def _file(
        self, file: str, alias: str, source: Source, format: Format, policy: str = ""
    ) -> Found:
        text = Path(file).with_name(INSTRUCTIONS) if format == "skill.yaml" else None
        files = [file, str(text)] if text and os.path.lexists(text) else [file]
        files += filter(None, [policy])
        try:
            own = list(map(os.lstat, files))
            infos = list(map(self._followed, files, own))
        except OSError as error:
            return Found(file, alias, source, format, error=unreadable(error))
        if self._within and any(map(self._leads_out, files)):
            return Found(file, alias, source, format, error=_LEADS_OUT)
        if not all(stat.S_ISREG(info.st_mode) for info in infos):
            return Found(file, alias, source, format, error="It is not a regular file.")
        parts = (f"{i.st_ino}:{i.st_size}:{i.st_mtime_ns}:{i.st_ctime_ns}" for i in infos)
        signature = " ".join(parts) if all(map(is_settled, infos)) else ""
        main = (infos[0].st_dev, infos[0].st_ino)
        source = "builtin" if not self._within and main in self._shipped else source
        # What has another name can be changed by that one.
        alone = all(stat.S_ISREG(info.st_mode) and info.st_nlink == 1 for info in own)
        watched = alone and bool(signature)
        return Found(
            file, alias, source, format, signature, policy=policy, identity=main, watched=watched
        )

    def _followed(self, file: str, info: os.stat_result) -> os.stat_result:
        if not stat.S_ISLNK(info.st_mode):
            return info
        self._watch_target(file)
        return os.stat(file)  # noqa: PTH116

    def _leads_out(self, path: str) -> bool:
        return bool(self._within) and self._within not in Path(os.path.realpath(path)).parents

    def _watch_target(self, link: str) -> None:
        """Watch the nearest folder above the target, so that a missing one is seen to appear."""
        above = filter(os.path.isdir, Path(os.path.realpath(link)).parents)
        self._watch(str(next(above, link)))


def _folder_above(path: str, known: Listings) -> str:
    while (above := os.path.dirname(path)) != path and above not in known:  # noqa: PTH120
        path = above
    return above


def _stem(name: str) -> str:
    match = _MARKDOWN.fullmatch(name)
    return match[1] if match else ""


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """Or a link to nothing, which may have been meant for one."""
    if not entry.is_symlink():
        return entry.is_dir()
    return os.path.isdir(entry) or not (_stem(entry.name) or os.path.exists(entry))  # noqa: PTH110, PTH112
