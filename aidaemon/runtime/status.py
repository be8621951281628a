"""The one report behind `aidaemon status`, /status and /metrics."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import timedelta
from importlib.metadata import version

from aidaemon.core.clock import DAY
from aidaemon.core.people import Actor
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import counted
from aidaemon.operations.registry import Operations
from aidaemon.runtime.vitals import Vitals
from aidaemon.store import outbox, turns

FAILURE_DAYS = 7

_VERSION = version("aidaemon")


@dataclass
class Live:
    """What only a running daemon knows."""

    started_at: float
    vitals: dict[str, Vitals]
    redactor: Redactor
    # Why the config in use is not the one in the file.
    reload_problem: str = ""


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


async def status_of(operations: Operations, actor: Actor, live: Live | None) -> Status:
    config, db, models = operations.config, operations.db, operations.models
    now = operations.clock()
    redact = (live.redactor if live else Redactor(config.secrets)).anything
    catalog = (await operations.library.catalog()).seen_by(actor)
    failed, last_failure = await db.read(outbox.failures, now - FAILURE_DAYS * DAY)
    channels = [
        ChannelStatus(name, v.state, redact(v.problem), v.restarts, round(v.quiet_secs, 1))
        if live and (v := live.vitals.get(name))
        else ChannelStatus(name)
        for name in config.settings.platforms
    ]
    status = Status(
        version=_VERSION,
        running=live is not None,
        uptime_secs=max(int(now - live.started_at), 0) if live else None,
        model=models.describe(),
        skills=dict(Counter(skill.status for skill in catalog.skills).most_common()),
        search=redact(operations.routing.search.describe()),
        channels=channels,
        open_turns=await db.read(turns.count_open),
        waiting_deliveries=(await db.read(outbox.counts))[0],
        failed_deliveries=failed,
        last_failure=redact(last_failure),
        problems=[redact(p) for p in (db.failure, live.reload_problem if live else "") if p],
    )
    if actor.sees_host:
        return status
    # Hosts, paths and the wording of errors are for an owner's eyes only.
    return replace(
        status,
        model=models.server.primary or "not started yet",
        channels=[replace(channel, problem="") for channel in channels],
        search="on",
        last_failure="",
        problems=[],
    )


def _with(text: str, detail: str) -> str:
    return f"{text} ({detail})" if detail else text
