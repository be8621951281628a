"""A project as its files stand at one moment."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from aidaemon.core.errors import NotFound
from aidaemon.skills import globs
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.project.files import COMMON_FOLDERS, OWN_FOLDERS, Problem, ProjectReader
from aidaemon.skills.project.paths import Paths
from aidaemon.skills.project.settings import TeamSettings, read_settings
from aidaemon.skills.project.stacks import detect

T = TypeVar("T")
# How a feature reads more of a project, in a thread, whenever its files change. It is given the
# documents that are no skills, and its own last result.
Part = Callable[[ProjectReader, Sequence[Path], T | None], T]


@dataclass(frozen=True)
class Project:
    name: str
    root: Path
    exists: bool
    settings: TeamSettings
    stacks: tuple[str, ...]
    paths: Paths
    # Its skills, over everyone's. It stays the same object while none changes, so its caches last.
    catalog: Catalog
    skill_documents: tuple[Path, ...]
    # Each real folder that has `skills` globs, with them.
    skill_sources: tuple[tuple[Path, tuple[str, ...]], ...]
    parts: dict[Part[Any], Any]
    instructions: tuple[Path, ...]
    problems: tuple[Problem, ...]

    def require_folder(self) -> None:
        if not self.exists:
            raise NotFound(str(self.problems[0]))

    def part(self, read: Part[T]) -> T:
        return cast(T, self.parts[read])

    def is_skill(self, file: Path) -> bool:
        return any(
            file.is_relative_to(top) and _marked(file, top, patterns)
            for top, patterns in self.skill_sources
        )


def read_project(
    name: str, reader: ProjectReader, parts: Iterable[Part[Any]], before: Project | None
) -> Project:
    """What has not changed is taken over from `before`."""
    root = reader.root
    exists = os.path.isdir(root) and os.access(root, os.R_OK | os.X_OK)  # noqa: PTH112
    if not exists:
        fix = f"Create it, or correct projects.{name}.path in the config."
        reader.report("", f"The project's folder is missing or can't be read. {fix}")
    for folder in (*OWN_FOLDERS, *COMMON_FOLDERS):
        reader.folder(folder)
    settings = read_settings(reader)
    skills: dict[Path, None] = {}
    others: dict[Path, None] = {}
    skill_sources = []
    for source in settings.sources:
        top = reader.folder(source.path)
        # Not `resolve`, which raises for a loop of links.
        whole = Path(os.path.realpath(root / source.path))
        if source.skills and whole.is_relative_to(root):
            skill_sources.append((whole, source.skills))
        if top is None and whole.is_relative_to(root):
            text = f"The source {source.path} does not exist. Create it, or take it out."
            reader.report(settings.file, text)
        for path in reader.documents(top):
            (skills if _marked(root / path, whole, source.skills) else others)[path] = None
    documents = [path for path in others if path not in skills]
    return Project(
        name,
        root,
        exists,
        settings,
        settings.stacks or detect(reader),
        before.paths if before else Paths(root),
        before.catalog if before else Catalog(()),
        tuple(root / path for path in skills),
        tuple(skill_sources),
        {read: read(reader, documents, before and before.parts.get(read)) for read in parts},
        tuple(reader.instructions),
        tuple(reader.problems),
    )


def _marked(file: Path, top: Path, patterns: Iterable[str]) -> bool:
    path = file.name if file == top else str(file.relative_to(top))
    return any(globs.matches(pattern, path) for pattern in patterns)
