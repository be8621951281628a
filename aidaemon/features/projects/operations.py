"""What was found in each project, and what is wrong there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aidaemon.config.schema import Settings
from aidaemon.core.errors import NotFound
from aidaemon.core.people import Actor
from aidaemon.core.text import well_formed
from aidaemon.engine.projects import Projects
from aidaemon.features.projects.documents import Documents
from aidaemon.features.projects.workflows import Workflow
from aidaemon.skills.catalog import Catalog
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

    async def list(self, actor: Actor) -> Sequence[ProjectRow]:
        projects = self.projects
        return [await self.show(projects.enter(actor, name)) for name in projects.names(actor)]

    async def show(self, actor: Actor) -> ProjectRow:
        """The project that the actor has entered."""
        if not actor.project:
            raise NotFound("No project is chosen. Name one.")
        view = await self.library.team_view(actor.project)
        project, own = view.project, [skill for skill in view.catalog.skills if skill.project]
        documents = project.part(Documents)
        faults = (
            f"{well_formed(skill.file)}: {problem}"
            for skill in own
            for problem in skill.problems
            if skill.status != "shadowed"
        )
        workflows = tuple(documents.workflows.values())
        lacks = (lack for workflow in workflows for lack in self._lacks(workflow, view.catalog))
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

    def _lacks(self, workflow: Workflow, catalog: Catalog) -> Iterator[str]:
        for number, step in enumerate(workflow.steps, 1):
            where = f"{workflow.file}, step {number}:"
            if step.agent not in self.projects.agents:
                yield f"{where} there is no agent {step.agent}."
            for name in step.skills or ():
                if not catalog.find_enabled(name):
                    yield f"{where} the skill {name} is missing or off."


async def required_standards(library: Library, actor: Actor, skill: Skill) -> Sequence[str]:
    """The ids and paths of those that it requires, in the actor's project."""
    if not (actor.project and skill.header.standards):
        return []
    documents = (await library.team_view(actor.project)).project.part(Documents)
    return [found.title for found in documents.required(skill.header.standards)]
