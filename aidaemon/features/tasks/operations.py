"""Planning, starting and following tasks. All take an actor who has entered a project."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from sqlite3 import Connection

from aidaemon.config.load import Config
from aidaemon.core.assignments import Plan, WorkflowStep
from aidaemon.core.clock import Clock
from aidaemon.core.errors import AidaemonError, Conflict, InvalidInput, NotFound, TooLarge
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import one_line, well_formed
from aidaemon.core.turns import MAX_MESSAGE_CHARS, Address
from aidaemon.engine.agent.prompt import room_for_named_skills
from aidaemon.engine.projects import Projects
from aidaemon.engine.skills import UsableSkills
from aidaemon.features.projects import Documents, Workflow
from aidaemon.features.tasks import store as tasks
from aidaemon.features.tasks.reports import TaskPage, page_of
from aidaemon.features.tasks.steps import Steps
from aidaemon.features.tasks.store import Task
from aidaemon.skills.kinds import Kind, kind_of
from aidaemon.skills.library import Library
from aidaemon.skills.project.project import Project
from aidaemon.store.database import Database

_MAX_LISTED = 50
_USUAL_WORKFLOW = "feature"
_COMMANDS = ("list", "show", "resume", "stop", "status", "cancel")


class Tasks:
    def __init__(
        self,
        config: Config,
        db: Database,
        library: Library,
        projects: Projects,
        clock: Clock,
        window_chars: Callable[[], int],
        steps: Steps,
    ) -> None:
        self._config = config
        self._db = db
        self._library = library
        self._projects = projects
        self._clock = clock
        self._window_chars = window_chars
        self._steps, self._inbox = steps, steps.inbox

    async def plan(
        self, actor: Actor, text: str, workflow: str = "", kind: str = "", paths: Sequence[str] = ()
    ) -> Plan:
        """What `start` would run. It fails for all that can be known to go wrong."""
        if not actor.project:
            raise InvalidInput("A task needs a project. Give --project, or pick one with /project.")
        if len(text) > MAX_MESSAGE_CHARS:
            raise TooLarge(f"A task takes up to {MAX_MESSAGE_CHARS:,} characters. Shorten it.")
        redactor = Redactor([*self._config.secrets, *self._library.machine.vault.secrets])
        if not (text := redactor.known(well_formed(text)).strip()):
            raise InvalidInput("The task is empty. Say what is to be done.")
        if _is_a_slip(text):
            raise InvalidInput(
                f'"{text}" looks like a command, so no task was started. There are list, show ID '
                "and resume ID; /stop or `aidaemon task stop ID` stops one."
            )
        project = (await self._library.team_view(actor.project)).project
        project.require_folder()
        chosen, its_kind = _workflow_and_kind(project, text, workflow.lower(), kind)
        for number, step in enumerate(chosen.steps, 1):
            try:
                await self._check(actor, step)
            except AidaemonError as error:
                raise InvalidInput(f"{chosen.file}, step {number}: {error}") from None
        given = tuple(project.paths.given(map(well_formed, paths)))
        warnings = tuple(map(str, project.problems)) + tuple(
            f"The path {one_line(path, 200)} is ignored. Give one from the project's root."
            for path in map(well_formed, paths)
            if path.strip() and not project.paths.given([path])
        )
        return Plan(
            *(text, project.name, chosen.name, its_kind.name, its_kind.reason),
            *(given, chosen.steps, warnings),
        )

    async def start(
        self,
        actor: Actor,
        text: str,
        workflow: str = "",
        kind: str = "",
        paths: Sequence[str] = (),
        origin: str = "",
    ) -> TaskPage:
        """In a conversation of its own. A repeat of an `origin` gives the first one's task."""
        plan = await self.plan(actor, text, workflow, kind, paths)
        return await self.start_in(actor, None, plan, origin or uuid.uuid4().hex)

    async def start_in(
        self, actor: Actor, address: Address | None, plan: Plan, origin: str
    ) -> TaskPage:
        def store(db: Connection) -> Task:
            if repeat := tasks.from_origin(db, origin):
                return repeat
            self._inbox.require_room(db, actor)
            self._require_free(db, plan.project)
            task = tasks.add(db, actor.scope, origin, plan, self._clock())
            place = address or Address("task", str(task.id))
            self._steps.queue(db, task, place, replace(actor, project=""))
            return task

        return await self._woken(await self._db.write(store))

    async def resume(self, actor: Actor, task_id: int) -> TaskPage:
        """A step that failed or was stopped is tried again. One that was cut off goes on."""

        def store(db: Connection) -> Task:
            task = self._find(db, actor, task_id)
            status, last = page_of(db, task).status, tasks.latest_turns(db, task.id)[-1].message
            if last.actor.person != actor.person:
                actor.require_owner("resume someone else's task")
            if status == "done":
                raise Conflict(f"Task {task.id} is done. Start another.")
            if status in ("failed", "stopped"):
                self._require_free(db, task.plan.project)
                self._steps.queue(db, task, last.address, last.actor)
            return task

        return await self._woken(await self._db.write(store))

    async def show(self, actor: Actor, task_id: int) -> TaskPage:
        return await self._db.read(lambda db: page_of(db, self._find(db, actor, task_id)))

    async def list(self, actor: Actor) -> Sequence[TaskPage]:
        """The newest first."""
        scope = None if actor.is_owner_in_private else actor.scope

        def read(db: Connection) -> Sequence[TaskPage]:
            found = tasks.newest(db, scope, actor.project or None, _MAX_LISTED)
            return [page_of(db, task) for task in found if self._may_see(actor, task)]

        return await self._db.read(read)

    async def _check(self, actor: Actor, step: WorkflowStep) -> None:
        self._projects.agent(step.agent)
        skills = UsableSkills(self._library)
        named = [await skills.usable(actor, name) for name in step.skills or ()]
        size = sum([len(await self._library.instructions(skill)) for skill in named])
        if named and size > (room := room_for_named_skills(self._window_chars())):
            raise TooLarge(
                f"Its skills have {size:,} characters, and the model has room for {room:,}. Name "
                "fewer, shorten them, or use a model with a larger context."
            )

    def _require_free(self, db: Connection, project: str) -> None:
        """Two tasks in one tree would test and review each other's half-done work."""
        paths = {name: one.path.resolve() for name, one in self._config.settings.projects.items()}
        for other in tasks.under_way(db):
            here, there = paths[project], paths.get(other.plan.project)
            if there and (here.is_relative_to(there) or there.is_relative_to(here)):
                raise Conflict(
                    f"Task {other.id} is at work in that folder. Try again when it has ended, or "
                    f"stop it with `aidaemon task stop {other.id}`."
                )

    async def _woken(self, task: Task) -> TaskPage:
        self._inbox.wake((await self._db.read(tasks.latest_turns, task.id))[-1].conversation_id)
        return await self._db.read(page_of, task)

    def _find(self, db: Connection, actor: Actor, task_id: int) -> Task:
        task = tasks.get(db, min(task_id, 2**62))
        if task is None or not self._may_see(actor, task):
            raise NotFound(f"There is no task {task_id}. List the tasks to see their ids.")
        return task

    def _may_see(self, actor: Actor, task: Task) -> bool:
        theirs = actor.may_read(task.scope)
        return theirs and self._projects.admits(actor, task.plan.project)


def _is_a_slip(text: str) -> bool:
    """Such as "shwo 1", which would set agents to work on the project's files."""
    word, *rest = text.lower().replace("#", " ").split() or [""]
    if not rest:
        return any(sorted(word) == sorted(command) for command in _COMMANDS)
    near = get_close_matches(word[:100], _COMMANDS, cutoff=0.75)
    return all(map(str.isdecimal, rest)) and bool(near)


def _workflow_and_kind(project: Project, text: str, name: str, kind: str) -> tuple[Workflow, Kind]:
    """A workflow that was named decides the kind. With none named, the kind decides it."""
    workflows, its_kind = project.part(Documents).workflows, kind_of(text, kind)
    if name and name not in workflows:
        known = ", ".join(sorted(workflows))
        raise NotFound(f'There is no workflow "{one_line(name, 80)}". Choose one of {known}.')
    workflow = workflows.get(name or its_kind.name) or workflows[_USUAL_WORKFLOW]
    if workflow.problem:
        raise InvalidInput(f"{workflow.file}: {workflow.problem}")
    if name and workflow.kind and not kind:
        its_kind = Kind(workflow.kind, f"that is the kind of the workflow {name}")
    return workflow, its_kind
