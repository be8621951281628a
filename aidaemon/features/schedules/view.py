"""A schedule as people are shown it."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line
from aidaemon.core.turns import Address
from aidaemon.features.schedules.store import CatchUp, Schedule
from aidaemon.features.schedules.timing import Once, iso, read_when, zone_of
from aidaemon.features.schedules.watches.sources import shown


@dataclass(frozen=True)
class ScheduleView:
    id: int
    name: str
    # For a one-off, its date and time: "in 2 minutes" would not stay true.
    when: str
    repeats: bool
    timezone: str
    # One of these two is set.
    prompt: str | None
    text: str | None
    catch_up: CatchUp
    status: Literal["active", "paused"]
    # ISO 8601, in the schedule's zone. None while it is paused.
    next_run: str | None
    scope: str
    person: str
    note: str
    # A URL or a script. Empty if it is no watch.
    watch: str = ""
    # What the last run left for the next. It may be a stranger's text.
    finding: str = ""
    # What an owner has allowed it. Each completes "It may ...".
    grants: tuple[str, ...] = ()
    stamp: str = ""
    # Where its runs are kept, and the id of the one that is under way.
    conversation: Address | None = None
    running: str | None = None

    @property
    def when_to_edit(self) -> str:
        """A one-off's has no offset, which would be wrong for a date past a clock change."""
        return self.when if self.repeats else self.when[:19].replace("T", " ").removesuffix(":00")

    @property
    def outlook(self) -> str:
        return f"Next run: {self.next_run} ({self.timezone})." if self.next_run else "Paused."

    @property
    def allowed(self) -> str:
        return f"It may {'; '.join(self.grants)}." if self.grants else ""

    @property
    def revoked(self) -> str:
        return f"{self.name} will ask again before it may {'; '.join(self.grants)}."

    @property
    def line(self) -> str:
        when = f"`{self.when}`" if self.repeats else "once"
        content = one_line(self.text or self.prompt or "", 200)
        what = f'{"sends" if self.text else "runs"} "{content}"'
        what += f" if {one_line(self.watch, 200)} has changed" if self.watch else ""
        rest = " ".join(filter(None, [self.outlook, self.allowed, self.note]))
        return f"- #{self.id} {self.name}: {when}, {what}. {rest}"


def view_of(schedule: Schedule, default_zone: tzinfo) -> ScheduleView:
    try:
        zone = zone_of(schedule.timezone, default_zone)
        once = isinstance(read_when(schedule.timing, zone, schedule.set_at), Once)
    except InvalidInput:
        # The system no longer knows its zone. It must still be listed, and be deleted.
        zone, once = default_zone, False
    next_run = iso(schedule.next_at, zone)
    problem = schedule.check_problem and f"Its last check failed: {schedule.check_problem}"
    return ScheduleView(
        id=schedule.id,
        name=schedule.name,
        when=next_run if once else schedule.timing,
        repeats=not once,
        timezone=schedule.timezone or str(zone),
        prompt=None if schedule.verbatim else schedule.text,
        text=schedule.text if schedule.verbatim else None,
        catch_up=schedule.catch_up,
        status="paused" if schedule.paused else "active",
        next_run=None if schedule.paused else next_run,
        scope=schedule.scope,
        person=schedule.person,
        note=" ".join(filter(None, [schedule.note, problem])),
        watch=shown(schedule.watch),
        finding=schedule.finding,
    )
