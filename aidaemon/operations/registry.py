"""Every family of operations, and the names by which the command line calls them.

Families are built on first use, so that a quick command loads only what it needs.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python

from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.core.errors import NotFound
from aidaemon.core.people import Actor
from aidaemon.operations.skills import SkillOperations
from aidaemon.operations.spending import Spending
from aidaemon.skills.library import Library
from aidaemon.store.database import Database, open_database
from aidaemon.store.sure_clock import SureClock

if TYPE_CHECKING:
    from aidaemon.llm.models import Models
    from aidaemon.operations.access import Access
    from aidaemon.operations.activity import Activity
    from aidaemon.operations.candidates import Candidates
    from aidaemon.operations.disk import Disk
    from aidaemon.operations.editing import Editing
    from aidaemon.operations.evals import EvalCases
    from aidaemon.operations.feedback import Feedback
    from aidaemon.operations.grants import GrantOperations
    from aidaemon.operations.installs import Installs
    from aidaemon.operations.launcher import Launcher
    from aidaemon.operations.learning import Learning
    from aidaemon.operations.lint import Lint
    from aidaemon.operations.memory import MemoryOperations
    from aidaemon.operations.packages import Packages
    from aidaemon.operations.projects import Projects
    from aidaemon.operations.routing import RoutingOperations
    from aidaemon.operations.schedules import ScheduleOperations
    from aidaemon.operations.scripts.runner import Runner
    from aidaemon.operations.secrets import Secrets
    from aidaemon.operations.setup import Setup
    from aidaemon.operations.sign_ins import SignIns
    from aidaemon.operations.space import Space
    from aidaemon.operations.tasks import Tasks
    from aidaemon.operations.transcripts import Transcripts
    from aidaemon.operations.versions import Versions
    from aidaemon.store.artifacts import Artifacts

# FAMILY.METHOD. Each takes the actor, and then plain JSON values. A `project` among
# those is entered first.
CALLABLE = {
    *("skills.list", "skills.show", "skills.write", "skills.remove"),
    *("skills.set_enabled", "skills.set_mode", "skills.set_locked", "skills.share"),
    *("versions.history", "versions.diff", "versions.rollback", "versions.stats"),
    *("candidates.list", "candidates.show", "candidates.improve"),
    *("candidates.accept", "candidates.reject"),
    *("memory.facts", "memory.remember", "memory.forget"),
    *("access.overview", "access.pair", "access.unpair", "access.link"),
    *("learning.procedures", "learning.overview", "learning.promote"),
    *("learning.keep", "learning.undo"),
    *("installs.browse", "installs.add", "installs.install", "installs.update"),
    *("installs.review", "installs.texts", "installs.confirm", "installs.discard"),
    *("installs.pins.sync", "installs.pins.verify", "installs.start", "installs.follow"),
    *("projects.list", "projects.show", "projects.agents", "projects.choose_for_terminal"),
    *("tasks.plan", "tasks.start", "tasks.resume", "tasks.show", "tasks.list"),
    *("grants.list", "grants.revoke"),
    *("disk.usage", "disk.clear"),
    *("secrets.list", "secrets.check", "secrets.set", "secrets.remove"),
    *("setup.check", "setup.plan", "setup.start", "setup.follow"),
    *("sign_ins.link", "sign_ins.end"),
    *("schedules.list", "schedules.create", "schedules.update"),
    *("schedules.pause", "schedules.resume", "schedules.delete"),
    *("routing.route", "routing.complete_index"),
    *("routing.list_examples", "routing.forget_examples"),
    *("lint.check", "evals.save", "evals.drop"),
}


class Operations:
    def __init__(
        self,
        config: Config,
        clock: Clock,
        db: Database,
        stack: AsyncExitStack,
        watching: bool,
        indexing: bool,
    ) -> None:
        self.config = config
        self.clock = clock
        self.db = db
        self._stack = stack
        self._indexing = indexing
        self.library = Library(config, db, clock, watching=watching)
        stack.callback(self.library.close)
        self.spending = Spending(db, clock, config.timezone)
        self.skills = SkillOperations(self.library)

    async def call(self, actor: Actor, name: str, arguments: dict[str, Any]) -> Any:
        if name not in CALLABLE:
            raise NotFound(f"The daemon has no operation {name}. Restart it after an upgrade.")
        arguments = dict(arguments)
        if project := arguments.pop("project", None) or actor.project:
            actor = self.projects.enter(actor, project)
        return to_jsonable_python(await attrgetter(name)(self)(actor, **arguments))

    @cached_property
    def models(self) -> "Models":
        from aidaemon.llm.models import Models

        models = Models.from_config(self.config, self.spending)
        self._stack.push_async_callback(models.close)
        return models

    @cached_property
    def routing(self) -> "RoutingOperations":
        from aidaemon.operations.routing import RoutingOperations
        from aidaemon.routing.examples import Examples
        from aidaemon.routing.router import Router
        from aidaemon.routing.search.engine import Search

        config, db, library, models = self.config, self.db, self.library, self.models
        examples = Examples(db, self.clock)
        search = Search(config, db, library, examples, models, background=self._indexing)
        self._stack.push_async_callback(search.close)
        router = Router(library, search, models, config.settings.skills)
        return RoutingOperations(db, library, router, search, examples, self.projects)

    @cached_property
    def projects(self) -> "Projects":
        from aidaemon.operations.projects import Projects

        return Projects(self.config, self.db, self.library, self.clock)

    @cached_property
    def versions(self) -> "Versions":
        from aidaemon.operations.versions import Versions

        return Versions(self.db, self.library, self.clock)

    @cached_property
    def candidates(self) -> "Candidates":
        from aidaemon.operations.candidates import Candidates

        return Candidates(
            self.db,
            self.library,
            self.skills,
            self.clock,
            on_accept=lambda number: self.learning.teach_accepted(number),
        )

    @cached_property
    def evals(self) -> "EvalCases":
        from aidaemon.operations.evals import EvalCases

        return EvalCases(self.db)

    @cached_property
    def memory(self) -> "MemoryOperations":
        from aidaemon.operations.memory import MemoryOperations

        return MemoryOperations(self.db, self.clock)

    @cached_property
    def grants(self) -> "GrantOperations":
        from aidaemon.operations.grants import GrantOperations

        return GrantOperations(self.db)

    @cached_property
    def secrets(self) -> "Secrets":
        from aidaemon.operations.secrets import Secrets

        return Secrets(self.library)

    @cached_property
    def setup(self) -> "Setup":
        from aidaemon.operations.setup import Setup

        setup = Setup(self.library, self.packages)
        self._stack.push_async_callback(setup.close)
        return setup

    @cached_property
    def schedules(self) -> "ScheduleOperations":
        from aidaemon.operations.schedules import ScheduleOperations

        return ScheduleOperations(self.db, self.clock, self.config.timezone)

    @cached_property
    def artifacts(self) -> "Artifacts":
        from aidaemon.store.artifacts import Artifacts

        return Artifacts(
            self.config.state_dir, self.config.settings.artifacts, self.clock, self.sure_clock
        )

    @cached_property
    def sure_clock(self) -> SureClock:
        return SureClock(self.db, self.clock)

    @cached_property
    def access(self) -> "Access":
        from aidaemon.operations.access import Access

        return Access(self.config, self.db, self.clock)

    @cached_property
    def sign_ins(self) -> "SignIns":
        from aidaemon.operations.sign_ins import SignIns

        return SignIns(self.db, self.clock)

    @cached_property
    def activity(self) -> "Activity":
        from aidaemon.operations.activity import Activity

        return Activity(self.db, self.clock, self.config)

    @cached_property
    def editing(self) -> "Editing":
        from aidaemon.operations.editing import Editing

        return Editing(self.library)

    @cached_property
    def transcripts(self) -> "Transcripts":
        from aidaemon.operations.transcripts import Transcripts

        return Transcripts(self.db, self.artifacts, self.config.state_dir)

    @cached_property
    def tasks(self) -> "Tasks":
        from aidaemon.operations.tasks import Tasks

        parts = (self.config, self.db, self.library, self.projects, self.clock)
        return Tasks(*parts, window_chars=lambda: self.models.window_chars)

    @cached_property
    def feedback(self) -> "Feedback":
        from aidaemon.operations.feedback import Feedback

        return Feedback(self.db, self.skills, self.routing)

    @cached_property
    def learning(self) -> "Learning":
        from aidaemon.operations.learning import Learning

        return Learning(self.config, self.clock, self.models, self.routing, self.candidates)

    @cached_property
    def installs(self) -> "Installs":
        from aidaemon.operations.installs import Installs

        installs = Installs(self.config, self.library, self.clock)
        self._stack.push_async_callback(installs.close)
        return installs

    @cached_property
    def launcher(self) -> "Launcher":
        from aidaemon.operations.launcher import Launcher

        return Launcher(self.config)

    @cached_property
    def packages(self) -> "Packages":
        from aidaemon.operations.packages import Packages

        return Packages(self.config, self.db, self.launcher)

    @cached_property
    def runner(self) -> "Runner":
        from aidaemon.operations.scripts.runner import Runner

        machine = self.library.machine
        return Runner(self.config, self.db, machine, self.launcher, self.packages, self.space)

    @cached_property
    def space(self) -> "Space":
        from aidaemon.operations.space import Space

        return Space(self.config, self.db)

    @cached_property
    def disk(self) -> "Disk":
        from aidaemon.operations.disk import Disk

        return Disk(self.config, self.db, self.space)

    @cached_property
    def lint(self) -> "Lint":
        from aidaemon.operations.lint import Lint

        return Lint(self.library)


@asynccontextmanager
async def open_operations(
    config: Config, clock: Clock, *, watching: bool = False, indexing: bool = False
) -> AsyncIterator[Operations]:
    """A daemon is `watching` the skill folders, and `indexing` them in the background."""
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(open_database(config.state_dir))
        operations = Operations(config, clock, db, stack, watching, indexing)
        await operations.spending.load()
        yield operations
