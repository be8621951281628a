"""A project as its files stand at one moment."""

import os
from dataclasses import dataclass

from aidaemon.core.errors import NotFound
from aidaemon.projects.documents import DocumentCache, Documents
from aidaemon.projects.files import COMMON_FOLDERS, OWN_FOLDERS, Problem, Reader
from aidaemon.projects.guidance import Guidance, read_guidance
from aidaemon.projects.knowledge import Knowledge
from aidaemon.projects.paths import Paths
from aidaemon.projects.settings import TeamSettings, read_settings
from aidaemon.projects.stacks import detect
from aidaemon.projects.workflows import Workflow, read_workflows


@dataclass(frozen=True)
class Project:
    name: str
    exists: bool
    settings: TeamSettings
    stacks: tuple[str, ...]
    documents: Documents
    guidance: Guidance
    knowledge: Knowledge
    workflows: dict[str, Workflow]
    paths: Paths
    problems: tuple[Problem, ...]

    def require_folder(self) -> None:
        if not self.exists:
            raise NotFound(str(self.problems[0]))


def read_project(
    name: str, reader: Reader, cache: DocumentCache, before: Project | None
) -> Project:
    """What has not changed is taken over from `before`."""
    exists = os.path.isdir(reader.root) and os.access(reader.root, os.R_OK | os.X_OK)  # noqa: PTH112
    if not exists:
        fix = f"Create it, or correct projects.{name}.path in the config."
        reader.report("", f"The project's folder is missing or can't be read. {fix}")
    for folder in (*OWN_FOLDERS, *COMMON_FOLDERS):
        reader.folder(folder)
    settings = read_settings(reader)
    documents = cache.read(reader, settings)
    knowledge = before.knowledge if before else None
    if knowledge is None or knowledge.documents != documents.knowledge:
        knowledge = Knowledge(documents.knowledge, knowledge)
    return Project(
        name,
        exists,
        settings,
        settings.stacks or detect(reader),
        documents,
        read_guidance(reader),
        knowledge,
        read_workflows(reader),
        before.paths if before else Paths(reader.root),
        tuple(reader.problems),
    )
