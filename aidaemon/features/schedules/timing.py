"""Reads a schedule's `when`, and works out its runs. Moments are seconds since the epoch."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from aidaemon.core.clock import DAY
from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line
from aidaemon.features.schedules.cron import cron_line
from aidaemon.features.schedules.phrases import read_phrase

MIN_INTERVAL_SECS = 60
MAX_YEARS = 10
MAX_WHEN_CHARS = 200

_MAX_SECS = MAX_YEARS * 366 * DAY
_FORMS = (
    'Give a cron line ("0 9 * * 1"), a duration ("in 2 minutes", "1h30m"), an interval '
    '("every 15m") or a day and time ("tomorrow 9am", "every Monday 18:00", "2030-01-31 09:00").'
)
_UNIT_SECS = {
    name: secs
    for names, secs in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": DAY,
        "w week weeks": 7 * DAY,
    }.items()
    for name in names.split()
}
_COUNTING = "one two three four five six seven eight nine ten eleven twelve"
_AMOUNTS = {"a": 1, "an": 1, "half an": 0.5, "half a": 0.5} | {
    word: number for number, word in enumerate(_COUNTING.split(), 1)
}
_NUMBER = r"\d+(?:\.\d+)?"
_PART = re.compile(rf"({_NUMBER}) ?([a-z]+)(?:,? (?:and )?)?")
# Years and months have no fixed length, so they are left out.
_ISO_DURATION = re.compile(rf"p((?:{_NUMBER}[wd])*)(?:t((?:{_NUMBER}[hms])+))?")
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?! ?[ap]\.?m).*")
_LOOSE_DATE = re.compile(r"\b(\d{4})([-/.])(\d\d?)\2(\d\d?)(?!\d)(?:([t ])(\d:))?")
# Other programs mean months by it. After hours, or the T of ISO 8601, it can only be minutes.
_CAPITAL_M = re.compile(r"[^:]*?[\d ]M\b")
_SURELY_MINUTES = re.compile(r"\d ?h|\bp\w*t|\d ?s", re.IGNORECASE)


@dataclass(frozen=True)
class Span:
    """Days are those of the calendar, so that the local time holds across a clock change."""

    days: int
    secs: int

    @property
    def usual_secs(self) -> int:
        return self.days * DAY + self.secs

    def added_to(self, start: datetime, times: int = 1) -> float:
        # Adding even no days would forget which of a repeated hour's two passes `start` is in.
        day = start + timedelta(days=self.days * times) if self.days else start
        return day.timestamp() + self.secs * times


@dataclass(frozen=True)
class Once:
    at: float

    def after(self, moment: float) -> float | None:
        return self.at if self.at > moment else None


@dataclass(frozen=True)
class Every:
    span: Span
    start: datetime

    def after(self, moment: float) -> float | None:
        times = int((moment - self.start.timestamp()) // self.span.usual_secs)
        # The start is no run, even for a clock that has been set back to before it.
        while (run := self.span.added_to(self.start, times)) <= moment or not times:
            times += 1
        return run


@dataclass(frozen=True)
class Cron:
    line: str
    zone: tzinfo

    def after(self, moment: float) -> float | None:
        runs = (run.timestamp() for run in CronSim(self.line, local(moment, self.zone)))
        # In the second pass of a repeated hour, cronsim offers the first pass's run again.
        return next((run for run in runs if run > moment), None)


Timing = Once | Every | Cron


def local(moment: float, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(moment, zone)


def iso(moment: float, zone: tzinfo) -> str:
    return local(moment, zone).isoformat(timespec="seconds")


def zone_of(name: str, default: tzinfo) -> tzinfo:
    try:
        return ZoneInfo(name) if name else default
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(
            f'There is no time zone "{one_line(name, 80)}". Use an IANA name, as in Europe/Paris.'
        ) from None


def require_clear(when: str) -> None:
    """Only for what is given now: a stored schedule goes on as it was read."""
    when = one_line(when, MAX_WHEN_CHARS)
    if _CAPITAL_M.match(when) and not _SURELY_MINUTES.search(when):
        raise InvalidInput(
            f'"{one_line(when, 80)}" is ambiguous: M may be minutes or months. Write "m" for '
            'minutes. For months, give a date, "@monthly" or a cron line.'
        )


def read_when(when: str, zone: tzinfo, set_at: float) -> Timing:
    """Durations and intervals count from `set_at`."""
    text, start = one_line(when).lower(), local(set_at, zone)
    try:
        if len(text) > MAX_WHEN_CHARS:
            raise ValueError(f"it has more than {MAX_WHEN_CHARS} characters")
        text = _LOOSE_DATE.sub(_in_full, text.replace("@every ", "every "))
        if text.startswith("every ") and (span := _span(text.removeprefix("every "))):
            if span.usual_secs < MIN_INTERVAL_SECS:
                raise InvalidInput('The shortest interval is a minute: "every 1m".')
            return Every(span, start)
        if span := _span(text.removeprefix("in ").removesuffix(" from now")):
            return Once(span.added_to(start))
        if _DATE_TIME.fullmatch(text):
            given = datetime.fromisoformat(text.upper())
            at = given.replace(tzinfo=given.tzinfo or zone).timestamp()
            _check_reach(at - set_at)
            return Once(at)
        if isinstance(phrase := read_phrase(text, start), datetime):
            _check_reach(phrase.timestamp() - set_at)
            return Once(phrase.timestamp())
        if line := cron_line(phrase or text):
            CronSim(line, start)
            return Cron(line, zone)
        reason = ""
    except (ValueError, OverflowError, CronSimError) as error:
        reason = f" ({error})"
    raise InvalidInput(f'"{one_line(when, 80)}" can\'t be read as a time{reason}. {_FORMS}')


def _in_full(date: re.Match[str]) -> str:
    year, _, month, day, gap, hour = date.groups("")
    return f"{year}-{month:0>2}-{day:0>2}{gap}{hour and '0'}{hour}"


def _span(text: str) -> Span | None:
    if iso := _ISO_DURATION.fullmatch(text):
        text = "".join(iso.groups(""))
    elif one := re.fullmatch(r"(?:(.+) )?([a-z]+)", text):
        amount = one[1] or "one"
        text = f"{_AMOUNTS[amount]} {one[2]}" if amount in _AMOUNTS else text
    parts = _PART.findall(text)
    if not parts or _PART.sub("", text) or any(unit not in _UNIT_SECS for _, unit in parts):
        return None
    amounts = [(float(number), _UNIT_SECS[unit]) for number, unit in parts]
    total = round(sum(number * secs for number, secs in amounts))
    _check_reach(total)
    days = int(sum(number * secs for number, secs in amounts if secs >= DAY) // DAY)
    return Span(days, total - days * DAY)


def _check_reach(secs: float) -> None:
    if secs > _MAX_SECS:
        raise InvalidInput(f"A schedule looks up to {MAX_YEARS} years ahead. Give a nearer time.")
