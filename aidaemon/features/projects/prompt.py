"""What the prompt says of a project, and the documents that go in within its budget."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from aidaemon.core.marks import FileMarks
from aidaemon.core.text import clip
from aidaemon.core.trace import Trace
from aidaemon.core.turns import Turn
from aidaemon.features.projects.documents import Documents
from aidaemon.features.projects.knowledge import Excerpt
from aidaemon.skills.project.project import Project
from aidaemon.skills.skill import Skill

_MOST_NAMED = 30


class Reading:
    """For one prompt, which has `room` characters for skills and documents together."""

    def __init__(self, project: Project, relevant: list[Excerpt], room: int, trace: Trace) -> None:
        self.introduction = _about(project)
        self._documents, self._split = project.part(Documents), project.settings.split
        self._relevant, self._trace = relevant, trace
        # Guidance takes half the room at most. The main file is cut to fit; an import is left out.
        main, self._imports = self._documents.guidance[:1], self._documents.guidance[1:]
        main = [replace(p, text=clip(p.text, room // 2 - len(p.title))) for p in main]
        self._guidance = main + _within(self._imports, room // 2 - _size(main))
        self._shared = room - _size(self._guidance)
        self._for_knowledge = min(_size(relevant), int(self._shared * self._split.knowledge))

    def room_for_skills(self, active: Sequence[Skill]) -> int:
        wanted = _size(self._documents.required(_patterns(active)))
        for_standards = min(wanted, int(self._shared * self._split.standards))
        return self._shared - for_standards - self._for_knowledge

    def sections(self, active: Sequence[Skill], taken: int) -> list[tuple[str, str]]:
        for pattern in _patterns(active):
            if not self._documents.required([pattern]):
                self._trace.note(f"A skill requires {pattern}, but no standard has such an id.")
        wanted, room = self._documents.required(_patterns(active)), self._shared - taken
        standards = _within(wanted, room - self._for_knowledge)
        knowledge = _within(self._relevant, room - _size(standards))
        kept = [*self._guidance, *standards, *knowledge]
        left_out = _titles(p for p in (*self._imports, *wanted, *self._relevant) if p not in kept)
        if work := self._trace.work:
            self._trace.work = replace(
                work, standards=_titles(standards), knowledge=_titles(knowledge), left_out=left_out
            )
        hint = ["These apply too. Read them with read_file."] if left_out else []
        return [
            *((f"Project Instructions: {part.title}", part.text) for part in self._guidance),
            *((f"Standard: {excerpt.title}", excerpt.text) for excerpt in standards),
            *((f"Team Knowledge: {excerpt.title}", excerpt.text) for excerpt in knowledge),
            ("Left Out for Room", "\n- ".join([*hint, *left_out[:_MOST_NAMED]])),
        ]


async def reading_for(marks: FileMarks, turn: Turn, project: Project, room: int) -> Reading:
    for problem in project.problems[:10]:
        turn.trace.note(str(problem))

    def search() -> list[tuple[Excerpt, Path]]:
        found = project.part(Documents).knowledge.relevant(turn.message.text)
        return [(excerpt, (project.root / excerpt.path).resolve()) for excerpt in found]

    found, relevant = await asyncio.to_thread(search), []
    # Tools can write these, and a stranger's text must not get the system's authority.
    marked = await marks.under(*{file for _, file in found})
    for excerpt, file in found:
        if file in marked:
            turn.trace.note(f"{excerpt.path} is left out: it was written after text from outside.")
        else:
            relevant.append(excerpt)
    return Reading(project, relevant, room, turn.trace)


def _about(project: Project) -> str:
    stacks = f" ({', '.join(project.stacks)})" if project.stacks else ""
    sources = ", ".join(source.path for source in project.settings.sources)
    return (
        f"The workspace is the repository of the project {project.name}{stacks}. Its .git folder, "
        "skills and settings are read-only, so leave changes uncommitted unless asked; a commit "
        "needs the terminal's host access. Attached files are in $FILES_DIR, outside it."
        + (sources and f" The team's documents are in {sources}.")
    )


def _patterns(active: Iterable[Skill]) -> list[str]:
    return [pattern for skill in active for pattern in skill.header.standards]


def _titles(excerpts: Iterable[Excerpt]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(excerpt.title for excerpt in excerpts))


def _size(excerpts: Iterable[Excerpt]) -> int:
    return sum(len(excerpt.title) + len(excerpt.text) for excerpt in excerpts)


def _within(excerpts: Iterable[Excerpt], room: int) -> list[Excerpt]:
    """Each whole or not at all: half a rule would mislead."""
    kept = []
    for excerpt in excerpts:
        if (size := _size([excerpt])) <= room:
            kept.append(excerpt)
            room -= size
    return kept
