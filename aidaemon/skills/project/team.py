"""A project's own skills, laid over everyone's, and the project as they were read with it."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from aidaemon.config.load import Config
from aidaemon.core import trees
from aidaemon.core.clock import Clock
from aidaemon.core.errors import Conflict, Forbidden, StorageError
from aidaemon.core.folder import Folder
from aidaemon.core.repository import Repository
from aidaemon.skills.bundle import is_code, write_copy
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.changes import Changes
from aidaemon.skills.machine import Machine
from aidaemon.skills.manifest import write_skill_file
from aidaemon.skills.project.files import COMMON_FOLDERS, OWN_FOLDERS, Problem, ProjectReader
from aidaemon.skills.project.project import Part, Project, read_project
from aidaemon.skills.project.protection import repository
from aidaemon.skills.scan import Scanner, shadowed_by
from aidaemon.skills.skill import Header, Skill, skill_id, slugify
from aidaemon.skills.sources import Root, private_paths
from aidaemon.store.database import Database


class Team:
    def __init__(
        self,
        name: str,
        config: Config,
        db: Database,
        clock: Clock,
        machine: Machine,
        parts: Sequence[Part[Any]],
        watching: bool,
    ) -> None:
        self.name = name
        self._config, self._path = config, config.settings.projects[name].path
        self._parts = parts
        self.changes = Changes([self._path], watching=watching)
        self._scanner = Scanner([], db, clock, self.changes.watch, machine, name)
        self._lock = asyncio.Lock()
        self._project: Project | None = None
        self._own: tuple[Skill, ...] = ()
        self._common: Catalog | None = None

    @property
    def _root(self) -> Path:
        return Path(os.path.realpath(self._path))

    async def current(self, common: Catalog) -> Project:
        async with self._lock:
            return await self._refreshed(common)

    async def change(self, common: Catalog, skill: Skill, content: bytes, author: str) -> Skill:
        """For `Library.change` alone."""
        if skill.source == "docs":
            raise Forbidden(f"{skill.name} is a team document. Change it where it is: {skill.file}")
        async with self._lock:
            (await self._refreshed(common)).catalog.require_unchanged(skill)
            if skill.project and skill.header.broken and skill.header.hash:
                await self._scanner.keep_broken(skill)
            try:
                await asyncio.to_thread(self._write, skill, content)
            except OSError as error:
                raise StorageError(
                    f"{error.filename} can't be changed: {error.strerror}. Check that the disk has "
                    "room and that the daemon can write to the project."
                ) from error
            finally:
                self.changes.assume_changed()
            return (await self._refreshed(common, author)).catalog.find(skill.id) or skill

    def repository(self, project: Project) -> Repository:
        """Worked out for each call of a tool, since the one before may have changed things."""
        root, scripts_off = self._root, self._config.settings.scripts_in(self.name) == "off"
        hidden = list(_scripts(root)) if scripts_off else []
        uses_standards = (self._project or project).catalog.derived(_requires_standards)
        return repository(root, project, hidden, self._private(root), uses_standards)

    async def _refreshed(self, common: Catalog, author: str | None = None) -> Project:
        changed = self.changes.take(), self.changes.take_doubt()
        if any(changed) or common is not self._common or self._project is None:
            try:
                self._project = await self._scan(common, author)
            except BaseException:
                self.changes.assume_changed()
                raise
        return self._project

    def _write(self, skill: Skill, content: bytes) -> None:
        if skill.project:
            write_skill_file(skill.path, content)
            return
        place = f"{OWN_FOLDERS[0]}/skills/{skill.header.slug}"
        folder = self._root / Folder(self._root, "the project").inside(place)
        if os.path.lexists(folder):
            raise Conflict(f"{folder} is in the way of the copy. Mend or remove it.")
        write_copy(skill.folder, folder / "SKILL.md", content)

    def _private(self, root: Path) -> tuple[Path, ...]:
        private = (Path(os.path.realpath(path)) for path in private_paths(self._config))
        # The library may be this very project's skills folder.
        skills = [Path(os.path.realpath(top.path)) for top in _roots(root)]
        return tuple(path for path in private if root in path.parents and path not in skills)

    def _read(self) -> Project:
        reader = ProjectReader(root := self._root, self.changes.watch, self._private(root))
        return read_project(self.name, reader, self._parts, self._project)

    async def _scan(self, common: Catalog, author: str | None) -> Project:
        project = await asyncio.to_thread(self._read)
        own: tuple[Skill, ...] = ()
        if self._config.settings.skills.enabled:
            skills = await self._scanner.scan(author, _roots(project.root, project.skill_documents))
            own = (*skills, *(_reported(problem, self.name) for problem in project.problems))
        if common is not self._common or own != self._own:
            project = replace(project, catalog=await asyncio.to_thread(_overlaid, own, common))
            self._common, self._own = common, own
        return project


def _requires_standards(catalog: Catalog) -> bool:
    return any(skill.header.standards for skill in catalog.skills)


def _roots(root: Path, documents: Sequence[Path] = ()) -> list[Root]:
    return [
        *(Root("project", root / folder / "skills", root) for folder in OWN_FOLDERS),
        *(Root("docs", file, root) for file in documents),
        *(Root("project-common", root / folder / "skills", root) for folder in COMMON_FOLDERS),
    ]


def _reported(problem: Problem, project: str) -> Skill:
    """A broken setting may be why a skill is missing, so it is listed where one would look."""
    name = Path(problem.file).name
    header = Header(skill_id(slugify(name)), slugify(name), name, broken=True)
    problems = (problem.text,)
    return Skill(
        header, problem.file, name, "project", "markdown", "broken", 0, problems, project=project
    )


def _overlaid(own: tuple[Skill, ...], common: Catalog) -> Catalog:
    winners = {skill.id: skill for skill in own if skill.revision}

    def under(skill: Skill) -> Skill:
        if skill.id not in winners or not skill.revision:
            return skill
        why = shadowed_by(winners[skill.id].file)
        return replace(skill, status="shadowed", revision=0, problems=(*skill.problems, why))

    return Catalog([*own, *map(under, common.skills)])


def _scripts(root: Path) -> Iterator[Path]:
    """In every skill folder, whether or not its skill is in use."""
    seen = set()
    for top in _roots(root):
        for folder, subfolders, names in trees.walk(top.path, followlinks=True):
            real = Path(os.path.realpath(folder))
            if real in seen or real == root or not real.is_relative_to(root):
                subfolders.clear()
                continue
            seen.add(real)
            # Right under the top, `scripts` would be a skill's name.
            code = [n for n in subfolders if is_code(f"{n}/any") and folder != str(top.path)]
            yield from (real / name for name in (*code, *filter(is_code, names)))
            subfolders[:] = [
                n for n in subfolders if n not in (*code, "references", "node_modules")
            ]
