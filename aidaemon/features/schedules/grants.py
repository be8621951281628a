"""What an owner has allowed one schedule. They are ordinary grants, under the schedule's prefix."""

from collections.abc import Iterable
from sqlite3 import Connection

from aidaemon.core.people import Grant
from aidaemon.features.schedules.store import Schedule
from aidaemon.store import grants


def scoped(needs: Iterable[Grant], schedule_id: int, terms: str) -> tuple[Grant, ...]:
    """One that any yes gives, such as for a skill's code, stays as it is."""
    start = _start(schedule_id, terms)
    own = (
        need if need.implied else Grant(start + need.key, _subject(schedule_id) + need.label)
        for need in needs
    )
    return tuple(dict.fromkeys(own))


def keys(db: Connection, schedule_id: int, terms: str) -> frozenset[str]:
    """As tools know them."""
    start = _start(schedule_id, terms)
    return frozenset(key.removeprefix(start) for key in grants.starting(db, start))


def labels(db: Connection, schedule: Schedule) -> list[str]:
    """Each completes "It may ..."."""
    found = grants.starting(db, _start(schedule.id, schedule.terms))
    return [label.removeprefix(_subject(schedule.id)) for label in found.values()]


def remove(db: Connection, schedule_id: int) -> None:
    grants.remove_all(db, f"schedule:{schedule_id}:")


def _start(schedule_id: int, terms: str) -> str:
    """With its terms, so that a late yes about a former prompt allows the new one nothing."""
    return f"schedule:{schedule_id}:{terms}:"


def _subject(schedule_id: int) -> str:
    return f"schedule #{schedule_id} to "
