"""The current catalog, and the one path by which skills are changed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.core.errors import Conflict, Forbidden, NotFound, StorageError, TooLarge
from aidaemon.core.people import Actor
from aidaemon.core.trace import stored_key
from aidaemon.skills.bundle import write_copy
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.changes import Changes
from aidaemon.skills.current import Current
from aidaemon.skills.folders import Files, hash_of
from aidaemon.skills.installed import InstalledFolders
from aidaemon.skills.lockfile import Pin
from aidaemon.skills.machine import Machine
from aidaemon.skills.manifest import write_skill_file
from aidaemon.skills.project.project import Part, Project
from aidaemon.skills.project.team import Team
from aidaemon.skills.removed import FOLDER as REMOVED_FOLDER
from aidaemon.skills.removed import RemovedSkills, entry_of
from aidaemon.skills.scan import Scanner
from aidaemon.skills.skill import Skill, skill_id, slugify
from aidaemon.skills.skillfile import MAX_SKILL_BYTES
from aidaemon.skills.sources import roots_for
from aidaemon.skills.targets import refuse_if_locked, target_for, target_of
from aidaemon.skills.texts import SkillTexts
from aidaemon.skills.vault import box_for, key_of
from aidaemon.store import removed_skills
from aidaemon.store import skills as store
from aidaemon.store.database import Database


class Library(SkillTexts):
    def __init__(self, config: Config, db: Database, clock: Clock, *, watching: bool) -> None:
        super().__init__(db, config.settings)
        roots = roots_for(config)
        self.enabled = config.settings.skills.enabled
        self.folder = config.library_dir
        self.removed = RemovedSkills(self.folder, config.state_dir / REMOVED_FOLDER, db, clock)
        self.installed = InstalledFolders(self.folder, config.state_dir, db, clock)
        self._changes = Changes([root.path for root in roots], watching=watching)
        self.machine = Machine(config)
        # A feature's `setup` appends to these.
        self.project_parts: list[Part[Any]] = []
        # Each is given the `key_of` a skill that is gone, before a namesake can take its place.
        self.after_removal: list[Callable[[str], Awaitable[None]]] = []
        # Called once what is stored about a skill has left with it, or come back.
        self.after_move: list[Callable[[], None]] = []
        self.teams = {
            name: Team(name, config, db, clock, self.machine, self.project_parts, watching)
            for name in config.settings.projects
        }
        self._scanner = Scanner(roots, db, clock, self._changes.watch, self.machine)
        self._current = Current(self._changes, self._scanner)
        self._lock = asyncio.Lock()

    def close(self) -> None:
        self._current.close()
        for team in self.teams.values():
            team.changes.close()

    async def catalog(self, project: str = "") -> Catalog:
        """The skills as they are on disk now."""
        if project:
            return (await self.project(project)).catalog
        async with self._lock:
            return await self._refreshed()

    async def seen_by(self, actor: Actor) -> Catalog:
        return (await self.catalog(actor.project)).seen_by(actor)

    async def project(self, name: str) -> Project:
        return await self.teams[name].current(await self.catalog())

    def target_for(self, name: str, catalog: Catalog) -> Path:
        return target_for(self.folder, name, catalog)

    async def write(
        self,
        name: str,
        content: bytes,
        author: str,
        scope: str | None = None,
        files: Files | None = None,
        over: str | None = None,
    ) -> Skill:
        """Add a skill, for `scope` alone if given, or give the library's skill a new version.

        Only a new one can have other `files`. `over` is the stamp that a namesake must have: empty
        if there must be none.
        """
        async with self._lock:
            # This scan stores any edit on disk as a version before it is overwritten.
            catalog, own_id = await self._refreshed(), skill_id(slugify(name))
            if over is not None and (existing := catalog.find(name)) and existing.stamp != over:
                raise Conflict(
                    f"{existing.name} exists already, at {existing.file}. Edit that one, or "
                    "choose another name."
                )
            target = self.target_for(name, catalog)
            if files and target.parent.exists():
                raise Conflict(f"{self.folder / slugify(name)} is in the way. Choose another name.")
            await self._forget_if_gone(slugify(name))
            # Before the file, so that a crash in between can't show it to everyone.
            changes = {"enabled": True} | ({} if catalog.find(own_id) else {"scope": scope})
            await self._db.write(store.change_settings, own_id, changes)
            return (await self._written(target, content, author, files)).get(name)

    async def change(self, skill: Skill, content: bytes, author: str, project: str = "") -> Skill:
        """Give a skill new text, unless it has changed meanwhile.

        A built-in is copied first: into the `project` if there is one, else into the library.
        """
        if skill.project or (project and skill.source == "builtin"):
            refuse_if_locked(skill)
            team = self.teams[skill.project or project]
            if not skill.project:
                # The copy starts with the built-in's revisions, to count and roll back from.
                await self._db.write(store.copy_versions, skill.key, stored_key(skill.id, project))
                shipped = await self.content(skill)
                skill = await team.change(await self.catalog(), skill, shipped, author)
            return await team.change(await self.catalog(), skill, content, author)
        async with self._lock:
            catalog = await self._refreshed()
            target = target_of(self.folder, catalog.require_unchanged(skill), catalog)
            copied = skill.source == "builtin" and target.name == "SKILL.md"
            files = skill.folder if copied else None
            return (await self._written(target, content, author, files)).at(str(target)) or skill

    async def restore(
        self, version: store.Version, content: bytes, author: str, onto: Skill | None
    ) -> Skill:
        """Put a stored text in the file of `onto`, unless that has changed meanwhile."""
        async with self._lock:
            catalog = await self._refreshed()
            return await self._restored(
                version, content, author, onto and catalog.require_unchanged(onto)
            )

    async def last_removed(self, name: str) -> removed_skills.Removed | None:
        """Among those that have versions."""
        meant = (name, skill_id(slugify(name)))
        listed = await self.removed.listed(await self.catalog())
        return next((r for r in listed if r.revisions and {r.key, r.skill_id} & {*meant}), None)

    async def bring_back(self, key: str, author: str | None) -> Skill:
        """A removed skill, with its files, versions and settings."""
        async with self._lock:
            catalog = await self._refreshed()
            removed = next((r for r in await self.removed.listed(catalog) if r.key == key), None)
            if removed is None:
                raise NotFound("That skill is no longer among the removed ones. Look again.")
            last = (await self._db.read(store.versions, key))[-1:]
            content = await self._db.read(store.content, key, last[0].revision) if last else b""
            pin = (await self.installed.kept(last[0]))[1] if last and last[0].folder_hash else None
            with self._changing(place := self.folder / removed.place):
                has_files = await self.removed.put_back(removed, catalog)
                await self._moved()
                if has_files and pin:
                    await asyncio.to_thread(self.installed.repin, slugify(removed.name), pin)
            if not has_files:
                version = replace(last[0], skill_id=removed.skill_id)
                return await self._restored(version, content, author, None)
            catalog = await self._refreshed(author)
            back = (skill for skill in catalog.skills if place in (skill.folder, skill.path))
            return next(back, None) or catalog.get(removed.name)

    async def install(self, name: str, files: Files, pin: Pin, author: str, over: str) -> Skill:
        """Put a whole folder in place of the one with the hash `over`, or of none if it's empty."""
        async with self._lock:
            await self._forget_if_gone(slugify(name), files)
            skill = await self._installed(name, files, pin, author, over)
        return skill if over else await self.configure(skill, enabled=True, scope=None)

    async def keep_folder(self, name: str) -> None:
        """Edits to an installed skill's other files become a revision, as those to its text do."""
        async with self._lock:
            await self._kept(name)

    def can_remove(self, skill: Skill) -> bool:
        """Only what lies in the library itself: nothing shipped, personal or behind a link."""
        inside = entry_of(skill).parent.resolve().is_relative_to(self.folder.resolve())
        return skill.source == "library" and inside

    async def remove(self, skill: Skill, despite_lock: bool = False) -> Path:
        """Move the skill out of the library, with its files. Returns where it is kept."""
        async with self._lock:
            catalog = await self._kept(skill.id)
            skill = catalog.require_unchanged(skill)
            if not ((spare := catalog.is_spare(skill)) or despite_lock):
                refuse_if_locked(skill)
            with self._changing(entry_of(skill)):
                with_past = catalog.find(skill.id) in (None, skill)
                kept = await self.removed.take_out(skill, with_past)
                await self._moved()
                if not spare:
                    await asyncio.to_thread(self.installed.unpin, skill.header.slug)
                    await self._forget(key_of(skill))
                return kept

    async def configure(self, skill: Skill, **changes: object) -> Skill:
        """Change any of the fields of `store.Settings`."""
        async with self._lock:
            await self._db.write(store.change_settings, skill.key, changes)
            if skill.project:
                self.teams[skill.project].changes.assume_changed()
            else:
                self._scanner.is_behind = True
        return (await self.catalog(skill.project)).find(skill.id) or skill

    async def _forget_if_gone(self, slug: str, files: Files | None = None) -> None:
        """A skill that was deleted by hand leaves nothing to a namesake.

        If exactly its `files` come back, its versions go on.
        """
        sources = {s.source for s in (await self._refreshed()).skills if s.header.slug == slug}
        if "library" not in sources:
            await self._forget(box_for(slug))
        past = [] if sources else await self._db.read(store.versions, skill_id(slug))
        if past and not (files and past[-1].folder_hash == await asyncio.to_thread(hash_of, files)):
            await self._db.write(removed_skills.add_vanished, skill_id(slug))
            await self._moved()

    async def _moved(self) -> None:
        await self._scanner.reload_revisions()
        for hook in self.after_move:
            hook()

    async def _forget(self, key: str) -> None:
        for forget in self.after_removal:
            await forget(key)

    async def _restored(
        self, version: store.Version, content: bytes, author: str | None, onto: Skill | None
    ) -> Skill:
        if onto and onto.source == "personal":
            raise Forbidden(f"{onto.name} is a personal skill. Change it at {onto.file}.")
        folder, catalog, files = self.folder, self._current.catalog, None
        target = (
            target_of(folder, onto, catalog) if onto else self.target_for(version.name, catalog)
        )
        if version.folder_hash:
            files_and_pin = await self.installed.kept(version)
            return await self._installed(version.name, *files_and_pin, author, None)
        if target.name == "SKILL.md" and not target.parent.exists():
            files = onto.folder if onto else await self.removed.unclaimed(target.parent.name)
        return (await self._written(target, content, author, files)).get(str(target))

    async def _keep_broken(self, target: Path) -> None:
        skill = self._current.catalog.at(str(target))
        if (
            skill
            and skill.header.broken
            and skill.header.hash
            and not self._current.catalog.is_spare(skill)
        ):
            revision = await self._scanner.keep_broken(skill)
            await self.installed.keep(replace(skill, revision=revision))

    async def _installed(
        self, name: str, files: Files, pin: Pin, author: str | None, over: str | None
    ) -> Skill:
        target = self.target_for(slug := slugify(name), await self._kept(slug))
        if target.name != "SKILL.md":
            raise Conflict(f"{target} is in the way of {name}. Remove that skill first.")
        with self._changing(target.parent):
            await self._keep_broken(target)
            await asyncio.to_thread(self.installed.put, target.parent, slug, files, pin, over)
        return (await self._kept(slug, author)).get(slug)

    async def _kept(self, name: str, author: str | None = None) -> Catalog:
        """The catalog, once that skill's folder is stored as a revision if it was installed."""
        if await self.installed.keep((await self._refreshed(author)).find(name), author):
            await self._scanner.reload_revisions()
        return await self._refreshed()

    async def _written(
        self, target: Path, content: bytes, author: str | None, files: Path | Files | None = None
    ) -> Catalog:
        with self._changing(target):
            await self._keep_broken(target)
            await asyncio.to_thread(self._replace, target, content, files)
        return await self._refreshed(author)

    @contextmanager
    def _changing(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"{path} can't be changed: {error.strerror}. Check that the disk has room and that "
                "this user can write to skills.dir."
            ) from error
        finally:
            self._changes.assume_changed(path)

    async def _refreshed(self, author: str | None = None) -> Catalog:
        if self.machine.has_changed():
            self._changes.assume_changed()
            for team in self.teams.values():
                team.changes.assume_changed()
        return await self._current.refreshed(author)

    def _replace(self, target: Path, content: bytes, files: Path | Files | None) -> None:
        if len(content) > MAX_SKILL_BYTES:
            raise TooLarge(f"A skill's file takes up to {MAX_SKILL_BYTES:,} bytes.")
        if files and not target.parent.exists():
            write_copy(files, target, content)
        # Not every broken or shadowed file can be a version, so this may be its only copy.
        if (old := self._current.catalog.at(str(target))) and not old.revision:
            # A copy where it can be read, since the write may yet be refused.
            self.removed.set_aside(target, copy=bool(old.header.hash))
        write_skill_file(target, content)
