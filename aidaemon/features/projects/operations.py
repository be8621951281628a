"""What was found in each project, and what is wrong there."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from aidaemon.config.schema import Settings
from aidaemon.core.errors import AidaemonError, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.text import well_formed
from aidaemon.engine.agent.prompt import room_for_named_skills
from aidaemon.engine.projects import Projects
from aidaemon.engine.skills import UsableSkills
from aidaemon.features.projects.documents import Documents
from aidaemon.features.projects.workflows import Workflow, WorkflowStep
from aidaemon.llm.models import Models
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill


@dataclass(frozen=True)
class ProjectRow:
    name: str
    path: str
    stacks: tuple[str, ...]
    scripts: str
    max_skills: int
    skills: int
    standards: tuple[str, ...]
    documents: int
    workflows: tuple[Workflow, ...]
    # Each starts with its file.
    problems: tuple[str, ...]


@dataclass(frozen=True)
class ProjectOverview:
    settings: Settings
    library: Library
    projects: Projects
    skills: UsableSkills
    models: Models

    async def list(self, actor: Actor) -> Sequence[ProjectRow]:
        projects = self.projects
        return [await self.show(projects.enter(actor, name)) for name in projects.names(actor)]

    async def show(self, actor: Actor) -> ProjectRow:
        """The project that the actor has entered."""
        if not actor.project:
            raise NotFound("No project is chosen. Name one.")
        project = await self.library.project(actor.project)
        own = [skill for skill in project.catalog.skills if skill.project]
        documents = project.part(Documents)
        faults = (
            f"{well_formed(skill.file)}: {problem}"
            for skill in own
            for problem in skill.problems
            if skill.status != "shadowed"
        )
        workflows = tuple(documents.workflows.values())
        lacks = [lack for one in workflows for lack in await self.faults_of(actor, one)]
        return ProjectRow(
            name=project.name,
            path=well_formed(str(project.root)),
            stacks=project.stacks,
            scripts=self.settings.scripts_in(project.name),
            max_skills=project.settings.max_skills,
            skills=sum(skill.status == "enabled" for skill in own),
            standards=tuple(document.id for document in documents.standards),
            documents=len(documents.knowledge.documents),
            workflows=workflows,
            problems=tuple(dict.fromkeys([*map(str, project.problems), *faults, *lacks])),
        )

    async def faults_of(self, actor: Actor, workflow: Workflow) -> Sequence[str]:
        """Why any of its steps could not be run."""
        return [
            f"{workflow.file}, step {number}: {fault}"
            for number, step in enumerate(workflow.steps, 1)
            async for fault in self._faults(actor, step)
        ]

    async def _faults(self, actor: Actor, step: WorkflowStep) -> AsyncIterator[str]:
        try:
            self.projects.agent(step.agent)
        except NotFound as error:
            yield str(error)
        size = 0
        for name in step.skills or ():
            try:
                size += len(await self.library.instructions(await self.skills.usable(actor, name)))
            except AidaemonError as error:
                yield str(error)
        if size and size > (room := room_for_named_skills(self.models.window_chars)):
            yield (
                f"Its skills have {size:,} characters, and the model has room for {room:,}. Name "
                "fewer, shorten them, or use a model with a larger context."
            )


async def required_standards(library: Library, actor: Actor, skill: Skill) -> Sequence[str]:
    """The ids and paths of those that it requires, in the actor's project."""
    if not (actor.project and skill.header.standards):
        return []
    documents = (await library.project(actor.project)).part(Documents)
    return [found.title for found in documents.required(skill.header.standards)]
