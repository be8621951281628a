"""The one report behind `aidaemon status`, /status and /metrics."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path

from aidaemon.core.clock import DAY, Clock
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted
from aidaemon.engine.vitals import Vitals
from aidaemon.llm.models import Models
from aidaemon.routing.search.engine import Search
from aidaemon.skills.library import Library
from aidaemon.store import outbox, turns
from aidaemon.store.database import Database
from aidaemon.ui.findings import Finding

FAILURE_DAYS = 7

_VERSION = version("aidaemon")


@dataclass(frozen=True)
class ChannelStatus:
    name: str
    state: str = "off"
    problem: str = ""
    restarts: int = 0
    quiet_secs: float | None = None


@dataclass(frozen=True)
class Status:
    version: str
    running: bool
    uptime_secs: int | None
    model: str
    # By status.
    skills: dict[str, int]
    search: str
    channels: list[ChannelStatus]
    open_turns: int
    waiting_deliveries: int
    failed_deliveries: int
    last_failure: str = ""
    problems: list[str] = field(default_factory=list)
    # The file that it was started with.
    config: str = ""

    def lines(self) -> list[str]:
        skills = ", ".join(f"{count:,} {status}" for status, count in self.skills.items())
        uptime = timedelta(seconds=self.uptime_secs or 0)
        failed = f"{self.failed_deliveries:,} in {counted(FAILURE_DAYS, 'day')}"
        return [
            f"Version: {self.version}",
            f"Up for: {uptime}" if self.running else "Not running",
            f"Model: {self.model}",
            f"Skills: {skills or 'none'}",
            f"Skill search: {self.search}",
            *(_with(f"{c.name.capitalize()}: {c.state}", c.problem) for c in self.channels),
            f"Messages {'being answered' if self.running else 'waiting'}: {self.open_turns:,}",
            f"Waiting to be sent: {self.waiting_deliveries:,}",
            _with(f"Failed deliveries: {failed}", self.last_failure),
            *(f"Problem: {problem}" for problem in self.problems),
        ]


@dataclass
class Monitor:
    db: Database
    clock: Clock
    redactor: Redactor
    library: Library
    models: Models
    search: Search
    channels: Collection[str]
    vitals: Mapping[str, Vitals]
    # None unless this is the daemon.
    started_at: float | None
    config_file: Path | None
    # Why the config in use is not the one in the file.
    reload_problem: str = ""
    # A feature adds a function that gives its problems of the moment.
    watched: list[Callable[[], Iterable[str]]] = field(default_factory=list)
    # Checks that only the daemon can make for itself, since a service manager may confine it.
    own_checks: list[Callable[[], AsyncIterator[Finding]]] = field(default_factory=list)

    async def complaints(self, actor: Actor) -> list[Finding]:
        actor.require_owner("check the daemon")
        return [one for check in self.own_checks async for one in check() if one.level != "ok"]

    def stalled(self) -> str | None:
        """Why the daemon is not doing its job, if it isn't."""
        silent = [name for name, vitals in self.vitals.items() if vitals.state == "stalled"]
        return f"Nothing comes in on {silent[0]}." if silent else self.db.failure

    async def status(self, actor: Actor) -> Status:
        db, models, now, redact = self.db, self.models, self.clock(), self.redactor.anything
        catalog = (await self.library.catalog()).seen_by(actor)
        failed, last_failure = await db.read(outbox.failures, now - FAILURE_DAYS * DAY)
        channels = [
            ChannelStatus(name, v.state, redact(v.problem), v.restarts, round(v.quiet_secs, 1))
            if (v := self.vitals.get(name))
            else ChannelStatus(name)
            for name in self.channels
        ]
        problems = [problem for watch in self.watched for problem in watch()]
        status = Status(
            version=_VERSION,
            running=self.started_at is not None,
            uptime_secs=max(int(now - self.started_at), 0) if self.started_at else None,
            model=models.describe(),
            skills=dict(Counter(skill.status for skill in catalog.skills).most_common()),
            search=redact(self.search.describe()),
            channels=channels,
            open_turns=await db.read(turns.count_open),
            waiting_deliveries=await db.read(outbox.count_waiting),
            failed_deliveries=failed,
            last_failure=redact(last_failure),
            problems=[redact(p) for p in (db.failure, self.reload_problem, *problems) if p],
            config=str(self.config_file or ""),
        )
        if actor.is_owner_in_private:
            return status
        # Hosts, paths and the wording of errors are for an owner's eyes only.
        return replace(
            status,
            model=models.server.primary or "not started yet",
            channels=[replace(channel, problem="") for channel in channels],
            search="on",
            last_failure="",
            problems=[],
            config="",
        )


def _with(text: str, detail: str) -> str:
    return f"{text} ({detail})" if detail else text
