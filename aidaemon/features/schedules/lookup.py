"""Which schedules a person sees, and the one that they mean."""

from dataclasses import replace
from sqlite3 import Connection

from aidaemon.core.errors import Conflict, NotFound
from aidaemon.core.people import PRIVATE, Actor
from aidaemon.core.stamps import check_stamp
from aidaemon.core.text import one_line, well_formed
from aidaemon.features.schedules import store
from aidaemon.features.schedules.store import Schedule

MAX_SCHEDULES = 50


def visible(db: Connection, actor: Actor, everyone: bool) -> list[Schedule]:
    if not everyone:
        return store.in_scope(db, actor.scope)
    actor.require_owner("see everyone's schedules")
    return store.everyones(db)


def as_seen(actor: Actor, schedule: Schedule) -> Schedule:
    """An owner can stop another person's schedule, which costs them money, but not read it."""
    if actor.may_read(schedule.scope):
        return schedule
    # Only the note on a failure quotes a reply.
    note = "Its last run failed." if schedule.failures else schedule.note
    watch, problem = (text and PRIVATE for text in (schedule.watch, schedule.check_problem))
    hidden = replace(schedule, watch=watch, check_problem=problem, finding="")
    return replace(hidden, name=f"#{schedule.id}", text=PRIVATE, note=note)


def require_idle(db: Connection, schedule: Schedule) -> None:
    if store.is_running(db, schedule.id):
        raise Conflict(f"{schedule.name} is running already, or waits for an approval.")


def named(known: list[Schedule], name: str) -> list[Schedule]:
    return [schedule for schedule in known if schedule.name.casefold() == name.casefold()]


def find(
    db: Connection, actor: Actor, reference: str, everyone: bool, stamp: str | None = None
) -> Schedule:
    """With a `stamp`, only while it is as a page showed it."""
    known, reference = visible(db, actor, everyone), one_line(well_formed(reference))
    # "#7" is always an id, and "7" is one unless a schedule has that name.
    found = (
        [schedule for schedule in known if reference == f"#{schedule.id}"]
        or named([one for one in known if actor.may_read(one.scope)], reference)
        or [schedule for schedule in known if reference == str(schedule.id)]
    )
    if not found:
        names = [f'"{one.name}"' for one in known if actor.may_read(one.scope)]
        hint = f"There are: {', '.join(names[:MAX_SCHEDULES])}." if names else "Create one first."
        raise NotFound(f'There is no schedule "{one_line(reference, 80)}". {hint}')
    if len(found) > 1:
        options = ", ".join(f"{schedule.id} ({schedule.scope})" for schedule in found[:10])
        raise Conflict(f"Several schedules have that name. Give the id of one: {options}.")
    if found[0].person != actor.person:
        actor.require_owner("change someone else's schedule")
    check_stamp(stamp, found[0].stamp, "That schedule")
    return found[0]
