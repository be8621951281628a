"""From the files on disk to a list of skills, each with its status and a stored version."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from aidaemon.core.clock import Clock
from aidaemon.core.text import well_formed
from aidaemon.core.trace import stored_key
from aidaemon.skills.header import BrokenSkill
from aidaemon.skills.machine import Machine
from aidaemon.skills.reader import HeaderCache, content_hash, read_bytes
from aidaemon.skills.skill import Header, Skill, Status
from aidaemon.skills.sources import Found, Root
from aidaemon.skills.walk import Listings, Walk
from aidaemon.store import skills as store
from aidaemon.store.database import Database

_VERSIONS_A_COMMIT = 500

_Headers = list[tuple[Found, Header]]


@dataclass
class Scanner:
    roots: Sequence[Root]
    db: Database
    clock: Clock
    watch: Callable[[str], None]
    machine: Machine
    project: str = ""
    # Whether what is stored about a skill has changed since the last scan.
    is_behind: bool = False
    _cache: HeaderCache | None = None
    _listings: Listings = field(default_factory=dict)
    _skills: dict[Found, Skill] = field(default_factory=dict)
    _revisions: dict[str, store.Revision] = field(default_factory=dict)
    _settings: dict[str, store.Settings] = field(default_factory=dict)
    # The keys whose revisions have changed outside a scan.
    _revised: set[str] = field(default_factory=set)

    @property
    def files(self) -> list[Found]:
        return list(self._skills)

    async def scan(
        self,
        author: str | None = None,
        roots: Sequence[Root] = (),
        changed: Collection[str] | None = None,
    ) -> tuple[Skill, ...]:
        """Reads only the `changed` paths, if given. A skill that is as it was stays one object."""
        self.roots, self.is_behind = roots or self.roots, False
        if not self.roots:
            return ()
        if self._cache is None:
            self._revisions = await self.db.read(store.latest_revisions)
            # A project has few skills, so the stored cache is left to the common ones.
            stored = {} if self.project else await self.db.read(store.cached_files)
            self._cache = await asyncio.to_thread(HeaderCache, stored)
        settings = await self.db.read(store.settings)
        revised, self._revised = self._revised, set()
        revised |= _differing(settings, self._settings)
        walk = Walk(self.watch, {} if changed is None else self._listings, changed or ())
        found, files, gone = await asyncio.to_thread(self._read, walk, self._cache, revised)
        unsaved, self._cache.unsaved = self._cache.unsaved, []
        if (unsaved or gone) and not self.project:
            self.db.write_soon(store.update_cache, unsaved, gone)

        winners = await asyncio.to_thread(_winners, files)
        await self._store_versions(list(winners.values()), author)
        self._skills = await asyncio.to_thread(self._updated, found, files, winners, settings)
        self._listings, self._settings = walk.listings, settings
        return tuple(self._skills.values())

    async def reload_revisions(self) -> None:
        """After one was added for a change outside the skill's text."""
        before, self._revisions = self._revisions, await self.db.read(store.latest_revisions)
        self._revised |= await asyncio.to_thread(_differing, before, self._revisions)
        self.is_behind = True

    async def keep_broken(self, skill: Skill) -> int:
        """No scan stores a broken file, so it becomes a version before it is overwritten.

        Returns its revision, or 0 if it can't be read.
        """
        found = Found(skill.file, skill.alias, skill.source, skill.format)
        new = await asyncio.to_thread(_new_versions, [(found, skill.header)], None, self.project)
        added = await self.db.write(store.add_versions, new, self.clock())
        self._revisions |= added
        self._revised.update(added)
        return added[skill.key].number if added else 0

    def _read(
        self, walk: Walk, cache: HeaderCache, revised: set[str]
    ) -> tuple[list[Found], _Headers, list[str]]:
        """All the files, those whose skills may have changed, and the paths that are gone."""
        order = dict.fromkeys(root.source for root in self.roots)
        rank = {source: place for place, source in enumerate(order)}
        found, known = sorted(walk.files(self.roots), key=lambda f: rank[f.source]), self._skills
        # Reading may have failed for a passing reason.
        unread = {file for file, skill in known.items() if skill.status == "broken"}
        new = {file: cache.header(file) for file in found if file not in known or file in unread}
        # Only namesakes bear on each other.
        ids = revised | {header.id for header in new.values()}
        ids.update(known[file].header.id for file in unread | (known.keys() - found))
        touched = (file for file in found if file in new or known[file].header.id in ids)
        files = [(file, new.get(file) or cache.header(file)) for file in touched]
        return found, files, cache.keep_only({file.file for file in found})

    def _updated(
        self,
        found: list[Found],
        files: _Headers,
        winners: dict[str, tuple[Found, Header]],
        settings: dict[str, store.Settings],
    ) -> dict[Found, Skill]:
        skills = self._skills.copy()
        replaced = {skill.file: skill for skill in map(skills.get, skills.keys() - found) if skill}
        for file, header in files:
            new = _with_settings(
                self._skill(file, header, winners), settings.get(self._key(header))
            )
            old = skills.get(file) or replaced.get(file.file)
            skills[file] = old if old and old == new else new
        return {file: skills[file] for file in found}

    async def _store_versions(self, files: list[tuple[Found, Header]], author: str | None) -> None:
        changed = [(found, header) for found, header in files if not self._is_stored(header)]
        starts = iter(range(0, len(changed), _VERSIONS_A_COMMIT))

        async def store_batches() -> None:
            for start in starts:
                batch = changed[start : start + _VERSIONS_A_COMMIT]
                versions = await asyncio.to_thread(_new_versions, batch, author, self.project)
                added = await self.db.write(store.add_versions, versions, self.clock())
                self._revisions |= added

        # Compressing and committing leave the interpreter free, so two go side by side.
        await asyncio.gather(store_batches(), store_batches())

    def _key(self, header: Header) -> str:
        return stored_key(header.id, self.project)

    def _is_stored(self, header: Header) -> bool:
        revision = self._revisions.get(self._key(header))
        return revision is not None and revision.hash == header.hash

    def _skill(
        self, found: Found, header: Header, winners: dict[str, tuple[Found, Header]]
    ) -> Skill:
        status: Status
        header = self.machine.with_box(header, found.source, self.project)
        problems, revision = header.problems, 0
        if header.broken:
            status = "broken"
        elif (winner := winners[header.id][0]) is not found:
            status = "shadowed"
            problems += (shadowed_by(winner.file),)
        elif not self._is_stored(header):
            status = "broken"
            problems += ("It changed while it was being read. It will be read again.",)
        else:
            status = "enabled"
            if missing := self.machine.missing(header, self.project):
                status = "unavailable"
                problems += (" ".join(missing),)
            revision = self._revisions[self._key(header)].number
        where = (found.file, found.alias, found.source, found.format)
        plugin = found.plugin if header.uses_plugin else ""
        return Skill(
            header, *where, status, revision, problems, project=self.project, plugin=plugin
        )


def _winners(files: _Headers) -> dict[str, tuple[Found, Header]]:
    winners: dict[str, tuple[Found, Header]] = {}
    for found, header in files:
        if not header.broken:
            winners.setdefault(header.id, (found, header))
    return winners


def _differing(one: Mapping[str, object], other: Mapping[str, object]) -> set[str]:
    return {key for key in one.keys() | other.keys() if one.get(key) != other.get(key)}


def shadowed_by(file: str) -> str:
    return f"Shadowed by {well_formed(file)}, which has the same name."


def _with_settings(skill: Skill, settings: store.Settings | None) -> Skill:
    if settings is None:
        return skill
    if settings.mode:
        # The owner's choice overrides the header's.
        header = replace(skill.header, manual=settings.mode == "manual")
        skill = replace(skill, header=header, always=settings.mode == "always")
    return replace(
        skill,
        status="disabled" if skill.revision and not settings.enabled else skill.status,
        locked=settings.locked,
        scope=settings.scope if skill.source == "library" else None,
    )


def _new_versions(
    files: list[tuple[Found, Header]], author: str | None, project: str
) -> list[store.NewVersion]:
    versions = []
    for found, header in files:
        # A file that changed or went since its header was read is left for the next scan.
        with suppress(OSError, BrokenSkill):
            content = read_bytes(found.file)
            if content_hash(content) == header.hash:
                key = stored_key(header.id, project)
                versions.append(store.NewVersion.of(key, header.name, header.hash, author, content))
    return versions
