"""The parts of a running daemon, wired together. Its ways in are given this."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from aidaemon.agent.loop import Agent
from aidaemon.agent.toolbox import Toolbox
from aidaemon.config.load import Config
from aidaemon.core.clock import Clock
from aidaemon.core.secrets import Redactor
from aidaemon.core.tools import Tool
from aidaemon.operations.registry import Operations
from aidaemon.runtime import evals
from aidaemon.runtime.answering import Answering, Running
from aidaemon.runtime.approvals import Approvals
from aidaemon.runtime.attachments import Attachments
from aidaemon.runtime.briefing import Briefing
from aidaemon.runtime.commands.candidates import CandidateCommands
from aidaemon.runtime.commands.conversation import ConversationCommands
from aidaemon.runtime.commands.disk import DiskCommands
from aidaemon.runtime.commands.learning import LearningCommands
from aidaemon.runtime.commands.memory import MemoryCommands
from aidaemon.runtime.commands.overview import OverviewCommands
from aidaemon.runtime.commands.projects import ProjectCommands
from aidaemon.runtime.commands.routing import RoutingCommands
from aidaemon.runtime.commands.schedules import ScheduleCommands
from aidaemon.runtime.commands.skills import SkillCommands
from aidaemon.runtime.commands.table import Commands
from aidaemon.runtime.delivery import Delivery
from aidaemon.runtime.feed import Feed
from aidaemon.runtime.housekeeping import Housekeeping
from aidaemon.runtime.inbox import Inbox
from aidaemon.runtime.promoting import Promoting
from aidaemon.runtime.replies import Replies
from aidaemon.runtime.scheduler import Scheduler
from aidaemon.runtime.status import Live
from aidaemon.runtime.summaries import Summaries
from aidaemon.runtime.tasks import TaskControl
from aidaemon.runtime.timers import Timers
from aidaemon.runtime.vitals import Vitals
from aidaemon.tools.kit import build_kit

_EXPIRY_CHECK_SECS = 30


class Services:
    def __init__(
        self,
        config: Config,
        clock: Clock,
        steady_clock: Clock,
        redactor: Redactor,
        operations: Operations,
        extra_tools: Sequence[Tool[Any]],
        stack: AsyncExitStack,
    ) -> None:
        """Nothing is started here. What must be closed at the end goes on the stack."""
        db, library, settings = operations.db, operations.library, config.settings
        self.config, self.clock, self.redactor, self.operations = (
            config,
            clock,
            redactor,
            operations,
        )
        library.machine.vault.teach(redactor)
        self.steady_clock = steady_clock
        self.vitals: dict[str, Vitals] = {}
        self.live = Live(clock(), self.vitals, redactor)
        self.timers, self.feed, self.running = Timers(), Feed(), Running()

        self.spending = operations.spending
        self.models = models = operations.models
        summaries = Summaries(db, models)
        stack.push_async_callback(summaries.close)
        kit = build_kit(config, operations, redactor, stack, extra_tools)
        self.toolbox = toolbox = Toolbox(
            kit.tools,
            kit.sources,
            settings.access.member_tools,
            redactor,
            operations.projects.roots,
        )
        for_tests = Toolbox([t for t in kit.tools if t.name in evals.TOOLS], [], [], redactor)
        tester = Agent(models, for_tests, redactor, settings.turns.max_steps)
        self.evals = evals.EvalRunner(operations, tester)

        self.delivery = Delivery(db, clock, redactor)
        self.platforms = {
            name: section.platform(steady_clock) for name, section in settings.platforms.items()
        }
        for platform in self.platforms.values():
            self.delivery.add_channel(platform)
        replies = Replies(db, clock, operations.access, self.delivery, self.feed, redactor)
        expiry_secs = settings.turns.approval_expiry_secs
        approvals = Approvals(db, clock, replies, expiry_secs)
        self.timers.every(min(_EXPIRY_CHECK_SECS, expiry_secs), approvals.expire)
        self.briefing = Briefing(operations)
        answering = Answering(
            db=db,
            clock=clock,
            redactor=redactor,
            access=operations.access,
            models=models,
            agent=Agent(models, toolbox, redactor, settings.turns.max_steps),
            attachments=Attachments(
                db, operations.space, self.platforms, models, redactor, steady_clock
            ),
            briefing=self.briefing,
            approvals=approvals,
            replies=replies,
            summaries=summaries,
            routing=operations.routing,
            feed=self.feed,
            running=self.running,
            timeout_secs=settings.turns.timeout_secs,
        )
        self.commands = Commands(db, library, operations.projects, replies)
        self.inbox = Inbox(db, clock, redactor, answering, self.commands, config, operations.space)
        operations.tasks.wake = self.inbox.wake
        self.tasks = TaskControl(operations, self.running, approvals)
        self.scheduler = Scheduler(operations, clock, redactor, self.inbox, self.delivery)
        operations.access.is_down = self._is_down
        self.delivery.on_failure += [replies.ask_another_owner, self.scheduler.pause_unheard]
        self.housekeeping = Housekeeping(operations, steady_clock)
        self.promoting = Promoting(operations, self.delivery)
        stack.push_async_callback(self.promoting.close)
        for family in (
            ConversationCommands(db, models, self.inbox, approvals, self.running),
            SkillCommands(operations),
            ProjectCommands(operations),
            RoutingCommands(operations),
            CandidateCommands(operations.candidates),
            LearningCommands(operations.learning),
            DiskCommands(operations.disk),
            MemoryCommands(operations.memory),
            ScheduleCommands(operations.schedules),
            OverviewCommands(operations, models, self.spending, self.live),
        ):
            self.commands.add(family.all())

    def _is_down(self, channel: str) -> bool:
        return channel in self.vitals and self.vitals[channel].state in ("down", "stalled")

    def stalled(self) -> str | None:
        """Why the daemon is not doing its job, if it isn't."""
        silent = [name for name, vitals in self.vitals.items() if vitals.state == "stalled"]
        return f"Nothing comes in on {silent[0]}." if silent else self.operations.db.failure
