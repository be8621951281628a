"""Checks what was given for a schedule, and puts it in the form that is stored."""

from dataclasses import replace
from datetime import tzinfo
from sqlite3 import Connection
from typing import get_args

from aidaemon.core.errors import Conflict, InvalidInput, TooLarge
from aidaemon.core.text import one_line, well_formed
from aidaemon.features.schedules import store
from aidaemon.features.schedules.lookup import named
from aidaemon.features.schedules.store import CatchUp, Schedule
from aidaemon.features.schedules.timing import (
    require_clear,
)
from aidaemon.features.schedules.watches.sources import is_url
from aidaemon.net.addresses import parse_url

MAX_NAME_CHARS = 80
MAX_TEXT_CHARS = 8000


def zone_name(zone: tzinfo) -> str:
    """Kept with the job, so that the time it was promised for holds if the config changes."""
    name = getattr(zone, "key", None)
    # A system zone that is only a file has no name by which to find it again.
    return "" if name in (None, "local") else str(name)


def label(text: str) -> str:
    return one_line(well_formed(text))


def url_of(host: str) -> str:
    url = host if is_url(host) else f"https://{host}"
    try:
        parse_url(url)
    except InvalidInput:
        raise InvalidInput(
            f'"{one_line(host, 80)}" is not a host. Write each in full, like news.example.com.'
        ) from None
    return url


def clear_when(given: str) -> str:
    require_clear(given)
    return label(given)


def content(prompt: str, text: str) -> str:
    given = [part for part in (well_formed(prompt).strip(), well_formed(text).strip()) if part]
    if len(given) != 1:
        raise InvalidInput("Give either a prompt for the model to run, or a text to send as it is.")
    if len(given[0]) > MAX_TEXT_CHARS:
        raise TooLarge(
            f"A schedule takes up to {MAX_TEXT_CHARS:,} characters. Put the rest in a skill."
        )
    return given[0]


def save(db: Connection, schedule: Schedule) -> Schedule:
    if not 0 < len(schedule.name) <= MAX_NAME_CHARS:
        raise InvalidInput(f"Give the schedule a name, of up to {MAX_NAME_CHARS} characters.")
    if schedule.catch_up not in get_args(CatchUp):
        raise InvalidInput('catch_up is "once", to make up a missed run, or "skip".')
    namesakes = named(store.in_scope(db, schedule.scope), schedule.name)
    if namesakes and all(other.id != schedule.id for other in namesakes):
        raise Conflict(
            f'There is a schedule "{schedule.name}" already. Delete it, or choose another name.'
        )
    return replace(schedule, id=store.put(db, schedule))
