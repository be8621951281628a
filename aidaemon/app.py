"""Builds the daemon from its parts, and takes it down in order."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from aidaemon.agent.loop import Agent
from aidaemon.agent.toolbox import Toolbox
from aidaemon.config.load import Config, load_config
from aidaemon.config.schema import HttpSettings
from aidaemon.core.clock import Clock
from aidaemon.core.people import OWNER
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted
from aidaemon.core.tools import Tool
from aidaemon.core.turns import Address, Incoming
from aidaemon.llm.models import Models
from aidaemon.operations.registry import Operations, open_operations
from aidaemon.operations.spending import Spending
from aidaemon.routing.router import Router
from aidaemon.runtime.answering import Answering, Running
from aidaemon.runtime.approvals import Approvals
from aidaemon.runtime.briefing import Briefing
from aidaemon.runtime.commands.conversation import ConversationCommands
from aidaemon.runtime.commands.memory import MemoryCommands
from aidaemon.runtime.commands.overview import OverviewCommands
from aidaemon.runtime.commands.skills import SkillCommands
from aidaemon.runtime.commands.table import Commands
from aidaemon.runtime.delivery import Delivery
from aidaemon.runtime.feed import Feed
from aidaemon.runtime.inbox import Inbox
from aidaemon.runtime.replies import Replies
from aidaemon.runtime.services import Services
from aidaemon.runtime.summaries import Summaries
from aidaemon.runtime.timers import Timers
from aidaemon.store import lock
from aidaemon.tools.function import FunctionTool
from aidaemon.tools.memory import ForgetFact, RememberFact, SearchHistory
from aidaemon.tools.skills import ActivateSkill, ManageSkills
from aidaemon.web.server import serve_http

log = logging.getLogger(__name__)

_EXPIRY_CHECK_SECS = 30
_LAST_SENDS_SECS = 2


@dataclass(frozen=True)
class Options:
    clock: Clock = time.time
    tools: Sequence[Tool[Any]] = ()
    # It serves one command: on a private port, and it leaves others' messages for a real start.
    transient: bool = False
    drain_secs: float = 10


@dataclass(frozen=True)
class Serving:
    services: Services
    endpoint: lock.Endpoint
    # Done when the model is loaded, or has failed to load.
    warm_up: asyncio.Task[None]


@asynccontextmanager
async def serve(config: Config, options: Options, redactor: Redactor) -> AsyncIterator[Serving]:
    """What is entered last is left first, so read from the bottom for the order of a stop."""
    async with AsyncExitStack() as stack:
        announce = await asyncio.to_thread(stack.enter_context, lock.hold(config.state_dir))
        operations = await stack.enter_async_context(
            open_operations(config, options.clock, watching=True)
        )
        spending = Spending(operations.db, options.clock, config.timezone)
        await spending.load()
        models = Models.from_config(config, spending)
        stack.push_async_callback(models.close)
        warm_up = asyncio.create_task(_warm_up(models))
        stack.callback(warm_up.cancel)
        await _report_skills(operations)

        timers, summaries = Timers(), Summaries(operations.db, models)
        stack.push_async_callback(summaries.close)
        services = _build(
            config, options, redactor, operations, models, spending, summaries, timers
        )
        http = HttpSettings(port=0) if options.transient else config.settings.http
        endpoint = await stack.enter_async_context(serve_http(services, http, redactor))
        stack.push_async_callback(services.delivery.close, _LAST_SENDS_SECS)
        stack.callback(services.feed.close)
        stack.push_async_callback(services.inbox.close, options.drain_secs)
        stack.enter_context(timers.running())
        if not options.transient:
            await services.inbox.recover()
            await services.delivery.recover()
            log.info("Listening on %s. State is in %s", endpoint.url, config.state_dir)
        announce(endpoint)
        stack.callback(announce, None)
        stack.callback(log.info, "Stopping")
        yield Serving(services, endpoint, warm_up)


def _build(
    config: Config,
    options: Options,
    redactor: Redactor,
    operations: Operations,
    models: Models,
    spending: Spending,
    summaries: Summaries,
    timers: Timers,
) -> Services:
    db, library, clock = operations.db, operations.library, options.clock
    limits = config.settings.turns
    feed, delivery, running = Feed(), Delivery(db, clock), Running()
    replies = Replies(db, clock, delivery, feed, redactor)
    approvals = Approvals(db, clock, replies, limits.approval_expiry_secs)
    timers.every(min(_EXPIRY_CHECK_SECS, limits.approval_expiry_secs), approvals.expire)
    toolbox = Toolbox(
        [*_tools(config, operations), *options.tools],
        [],
        config.settings.access.member_tools,
        redactor,
    )
    router = Router(library, models, config.settings.skills)
    answering = Answering(
        db=db,
        clock=clock,
        redactor=redactor,
        models=models,
        agent=Agent(models, toolbox, redactor, limits.max_steps),
        briefing=Briefing(db, clock, config, library, router),
        approvals=approvals,
        replies=replies,
        summaries=summaries,
        feed=feed,
        running=running,
        timeout_secs=limits.timeout_secs,
    )
    commands = Commands(db, library, replies)
    inbox = Inbox(db, clock, redactor, answering, commands, limits.max_queued)
    for family in (
        ConversationCommands(db, models, inbox, approvals, running),
        SkillCommands(operations),
        MemoryCommands(operations.memory),
        OverviewCommands(operations, models, spending, clock, started_at=clock()),
    ):
        commands.add(family.all())
    return Services(config, clock, operations, models, inbox, feed, delivery)


def _tools(config: Config, operations: Operations) -> list[Tool[Any]]:
    memory, skills = operations.memory, operations.skills
    tools: list[Tool[Any]] = []
    if config.settings.skills.enabled:
        tools += [ActivateSkill(skills), ManageSkills(skills)]
    return [
        *tools,
        RememberFact(memory),
        ForgetFact(memory),
        SearchHistory(memory, config.timezone),
    ]


async def _warm_up(models: Models) -> None:
    await models.prepare()
    demonstration = models.providers[0].endpoint.demonstration
    log.log(logging.WARNING if demonstration else logging.INFO, "Model: %s.", models.describe())


async def _report_skills(operations: Operations) -> None:
    catalog = await operations.library.catalog()
    log.info("%s enabled", counted(len(catalog.enabled), "skill"))
    if broken := sum(skill.status == "broken" for skill in catalog.skills):
        log.warning("%s can't be read; `aidaemon doctor` says why", counted(broken, "skill file"))


F = TypeVar("F", bound=Callable[..., Any])


class Daemon:
    """The daemon inside your own program. It runs for as long as `async with` lasts."""

    def __init__(self, config: Config | None = None) -> None:
        self._config = config or load_config()
        self._tools: list[Tool[Any]] = []
        self._stack = AsyncExitStack()
        self._serving: Serving | None = None

    def add_tool(self, function: F, *, read_only: bool = False, needs_approval: bool = False) -> F:
        """Offer a function to the owner's model, by its name, docstring and type hints."""
        if self._serving:
            raise RuntimeError("Add tools before the daemon starts.")
        self._tools.append(
            FunctionTool(function, read_only=read_only, needs_approval=needs_approval)
        )
        return function

    async def __aenter__(self) -> Self:
        for warning in self._config.warnings:
            log.warning("%s", warning)
        self._serving = await self._stack.enter_async_context(
            serve(self._config, Options(tools=self._tools), Redactor(self._config.secrets))
        )
        return self

    async def __aexit__(self, *error: object) -> None:
        self._serving = None
        await self._stack.aclose()

    async def ask(self, text: str, *, conversation: str = "main") -> dict[str, Any]:
        """Send a message as the owner. Returns the turn, as `POST /api/messages` does."""
        message = Incoming(Address("http", conversation), OWNER, text)
        return (await self._inbox.ask(message)).public()

    async def approve(self, approval_id: str, approve: bool = True) -> dict[str, Any]:
        """Answer a waiting turn's approval. Returns the turn."""
        return (
            await self._inbox.decide_and_wait(OWNER, approval_id, "once" if approve else "no")
        ).public()

    @property
    def _inbox(self) -> Inbox:
        if self._serving is None:
            raise RuntimeError("The daemon is not running. Use it inside `async with`.")
        return self._serving.services.inbox
