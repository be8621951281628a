"""The engine, put together. A feature's `setup` is given it, and hands on only what is needed."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.core.secrets import Redactor
from aidaemon.core.tools import Tool
from aidaemon.engine.access import Access
from aidaemon.engine.activity import Activity
from aidaemon.engine.agent.loop import Agent
from aidaemon.engine.agent.toolbox import Toolbox
from aidaemon.engine.approvals import Approvals, Grants
from aidaemon.engine.artifacts import Artifacts
from aidaemon.engine.asides import Annotator
from aidaemon.engine.attachments import Attachments
from aidaemon.engine.briefer import Briefer
from aidaemon.engine.calls import Calls
from aidaemon.engine.commands.conversation import ConversationCommands
from aidaemon.engine.commands.overview import OverviewCommands
from aidaemon.engine.commands.table import Commands
from aidaemon.engine.conversations import Conversations
from aidaemon.engine.delivery import Delivery
from aidaemon.engine.eraser import Eraser
from aidaemon.engine.feed import Feed
from aidaemon.engine.feedback import Feedback
from aidaemon.engine.gathering import Gathering
from aidaemon.engine.hooks import Hooks
from aidaemon.engine.inbox import Inbox
from aidaemon.engine.jobs import Jobs
from aidaemon.engine.joining import Joining
from aidaemon.engine.letters import Letters
from aidaemon.engine.origins import Origins
from aidaemon.engine.platform_keys import check_keys
from aidaemon.engine.preparer import Preparer
from aidaemon.engine.projects import Projects
from aidaemon.engine.replies import Replies
from aidaemon.engine.runner import TurnRunner
from aidaemon.engine.selector import Selector
from aidaemon.engine.sign_ins import SignIns
from aidaemon.engine.site import Site
from aidaemon.engine.skills import UsableSkills
from aidaemon.engine.space import Space
from aidaemon.engine.spending import Spending
from aidaemon.engine.status import Monitor
from aidaemon.engine.summaries import Summaries
from aidaemon.engine.transcripts import Transcripts
from aidaemon.engine.vitals import Vitals
from aidaemon.engine.workplace import Workplaces
from aidaemon.llm.models import Models
from aidaemon.routing.examples import Examples
from aidaemon.routing.router import Router
from aidaemon.routing.search.engine import Search
from aidaemon.skills.library import Library
from aidaemon.store import retention
from aidaemon.store.database import Database
from aidaemon.store.file_marks import StoredFileMarks
from aidaemon.store.retention import SureClock
from aidaemon.ui.pages import Pages

_EXPIRY_CHECK_SECS = 30
_PRUNING_SECS = 3600


@dataclass(frozen=True)
class Options:
    # A transient daemon serves one command: on a private port, and it leaves others' messages for
    # a real start. A command that runs by itself calls operations, and nothing else happens.
    mode: Literal["daemon", "transient", "command"] = "daemon"
    # A command that goes on for long watches the skills' folders, as a daemon does.
    lasting: bool = field(default=False, kw_only=True)
    clock: Clock = time.time
    # For spans of time: it never jumps.
    steady_clock: Clock = time.monotonic
    tools: Sequence[Tool[Any]] = ()
    drain_secs: float = 10
    site: Site = field(default_factory=Site)


class App:
    def __init__(
        self,
        config: Config,
        options: Options,
        redactor: Redactor,
        db: Database,
        stack: AsyncExitStack,
    ) -> None:
        """Nothing is started here. What must be closed at the end goes on the stack."""
        self.config, self.redactor, self.db, self.stack = config, redactor, db, stack
        self.mode = options.mode
        self.clock = clock = options.clock
        self.steady_clock = options.steady_clock
        settings, serving = config.settings, options.mode != "command"

        self.library = library = Library(config, db, clock, watching=serving or options.lasting)
        stack.callback(library.close)
        library.machine.vault.teach(redactor)
        self.spending = Spending(db, clock, config.timezone)
        self.models = models = Models.from_config(config, self.spending)
        stack.push_async_callback(models.close)
        self.examples = examples = Examples(db, clock)
        library.after_move.append(examples.all_changed)
        background = options.mode == "daemon"
        self.search = search = Search(config, library, examples, models, clock, background)
        stack.push_async_callback(search.close)
        self.router = Router(library, search, models, settings.skills)
        self.file_marks = StoredFileMarks(db, config.state_dir)
        self.sure_clock = sure_clock = SureClock(db, clock, self.steady_clock)
        self.artifacts = Artifacts(
            config.state_dir, settings.artifacts, clock, sure_clock, options.site
        )
        self.space = space = Space(config, db, self.artifacts)
        self.platforms = {
            name: one.platform(self.steady_clock) for name, one in settings.platforms.items()
        }
        # By channel, while it is being run.
        self.vitals: dict[str, Vitals] = {}

        # Where features register. `commands` and `tools` are below.
        self.hooks = hooks = Hooks()
        self.origins = origins = Origins()
        self.jobs = jobs = Jobs(active=serving)
        self.pages, self.operations = Pages(), Calls()

        self.eraser = eraser = Eraser(db, hooks, examples, search)
        offer = self.operations.offer
        self.access = access = offer(Access(config, db, clock, self.vitals, hooks))
        self.projects = projects = offer(Projects(config, db, library, clock))
        self.skills = UsableSkills(library)
        self.grants = offer(Grants(db))
        self.sign_ins = offer(SignIns(db, clock, options.site))
        self.transcripts = Transcripts(db, clock, self.artifacts, config.state_dir)
        self.conversations = Conversations(db)
        self.feedback = Feedback(db, library, examples)
        since, channels = clock() if background else None, list(self.platforms)
        watched = (library, models, search, channels, self.vitals)
        self.monitor = offer(Monitor(db, clock, redactor, *watched, since, config.path))

        self.feed = Feed()
        letters = Letters(access, origins, redactor, clock)
        self.delivery = delivery = Delivery(db, clock, redactor, letters, jobs, self.platforms)
        self.activity = Activity(db, clock, config, delivery)
        replies = Replies(db, clock, redactor, letters, delivery, self.feed)
        self.approvals = approvals = Approvals(
            db, clock, replies, settings.turns.approval_expiry_secs
        )
        self.tools = Toolbox(options.tools, settings.access.member_tools, redactor, projects.roots)
        self.commands = Commands(self.conversations, library, projects, replies)
        attachments = Attachments(db, space, self.platforms, models, redactor, self.steady_clock)
        self.briefer = Briefer(
            Workplaces(config.state_dir, db, library, projects, origins),
            Selector(db, self.router),
            *(library, models, hooks, db, self.file_marks, clock),
            Annotator(hooks, self.artifacts, config.timezone),
        )
        self.runner = runner = TurnRunner(
            Preparer(access, approvals, models, origins, attachments),
            self.briefer,
            Agent(models, self.tools, redactor, settings.turns.max_steps),
            approvals,
            replies,
            origins,
            hooks,
            eraser,
            Joining(replies, origins, library, Gathering(replies)),
            settings.turns.timeout_secs,
        )
        self.inbox = inbox = Inbox(
            replies, runner, self.commands, space, jobs, settings.turns, self.search.expect
        )

        self.commands.add(
            ConversationCommands(self.conversations, models, inbox, approvals, config.timezone)
        )
        self.commands.add(OverviewCommands(models, self.spending, self.monitor))
        hooks.checks.append(partial(check_keys, db, self.platforms))
        hooks.after_answer.append(self.feedback.learn_from)
        hooks.after_answer.append(Summaries(db, models, origins, jobs).consider)
        expiry_secs = min(_EXPIRY_CHECK_SECS, settings.turns.approval_expiry_secs)
        jobs.every(expiry_secs, "approvals", approvals.expire)
        jobs.every(_PRUNING_SECS, "pruning", self._prune)
        jobs.every(_PRUNING_SECS, "compacting", eraser.compact)

    async def _prune(self) -> None:
        await self.sure_clock.advance()
        await asyncio.to_thread(self.artifacts.prune)
        await retention.prune(self.db, self.config.settings.retention, self.sure_clock)
