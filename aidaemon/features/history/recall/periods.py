"""The time that a message names, such as "in May 2023" or "yesterday"."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import product

from aidaemon.core.words import fold

_NAMES = """
january janvier январь января январе januar enero
february février февраль февраля феврале februar febrero
march mars март марта марте märz marzo
april avril апрель апреля апреле abril
may mai май мая мае mayo
june juin июнь июня июне juni junio
july juillet июль июля июле juli julio
august août август августа августе agosto
september septembre сентябрь сентября сентябре septiembre
october octobre октябрь октября октябре oktober octubre
november novembre ноябрь ноября ноябре noviembre
december décembre декабрь декабря декабре dezember diciembre
"""
_MONTHS = {name: at for at, row in enumerate(_NAMES.split("\n")) for name in row.split()}
_MONTH = "|".join(_MONTHS)
_YEAR, _DAY = r"(?:19|20)\d\d", r"\d\d?(?:st|nd|rd|th|er)?"
# A month counts only after such a word or beside a number, since some are names or verbs too.
_DATE = re.compile(
    rf"""\b(?:(?P<iso>{_YEAR}-\d\d-\d\d)
    |(?P<lead>(?:in|of|last|since|during|early|late|en|im|в)\s+)?
        (?:(?P<day>{_DAY})\.?\s+(?:of\s+|de\s+)?)?(?P<month>{_MONTH})
        (?:\s+(?P<later_day>{_DAY})\b)?(?:[\s,]+(?P<year>{_YEAR}))?
    |(?:in|of|during|en|в)\s+(?P<whole_year>{_YEAR}))\b""",
    re.VERBOSE,
)
# From how many days ago, to how many.
_AGO = {
    re.compile(r"\b(?:yesterday|last night|hier soir|вчера|gestern|ayer)\b|昨天|昨日"): (1, 1),
    re.compile(r"\b(?:last week|semaine dernière|прошлой неделе|letzte woche)\b|上周"): (14, 1),
    re.compile(r"\b(?:last month|mois dernier|прошлом месяце|letzten monat)\b|上个月"): (62, 1),
}
# People tell of a thing in the days after it.
_TOLD_WITHIN = timedelta(days=3)
_YEARS_BACK = 10
_MOST_DATES = 8


@dataclass(frozen=True)
class Period:
    # The start and the end of each, in seconds since the epoch.
    spans: list[tuple[float, float]]
    # The message without the words that named them.
    rest: str


def period_in(text: str, now: datetime) -> Period:
    days: list[tuple[date, date]] = []

    def take(match: re.Match[str]) -> str:
        days.extend(found := _days(match, now.year))
        return " " if found else match[0]

    rest = _DATE.sub(take, fold(text), _MOST_DATES)
    for pattern, (first, last) in _AGO.items():
        rest, count = pattern.subn(" ", rest)
        if count:
            days.append((now.date() - timedelta(first), now.date() - timedelta(last - 1)))
    starts = [[datetime.combine(day, time(), now.tzinfo) for day in span] for span in days]
    return Period([(start.timestamp(), end.timestamp()) for start, end in starts], rest)


def _days(match: re.Match[str], this_year: int) -> list[tuple[date, date]]:
    spans = []
    if match["iso"]:
        with suppress(ValueError):
            spans.append((start := date.fromisoformat(match["iso"]), start + timedelta(1)))
    elif year := match["whole_year"]:
        spans.append((date(int(year), 1, 1), date(int(year) + 1, 1, 1)))
    elif any(match.group("lead", "day", "later_day", "year")):
        month, days = _MONTHS[match["month"]], re.findall(r"\d+", match["day"] or "")
        days = days or re.findall(r"\d+", match["later_day"] or "")
        last = int(match["year"] or this_year)
        years = range(last if match["year"] else last - _YEARS_BACK, last + 1)
        for one, day in product(years, days or [""]):
            with suppress(ValueError):
                start = date(one, month, int(day or 1))
                next_month = date(one + month // 12, month % 12 + 1, 1)
                spans.append((start, start + timedelta(1) if day else next_month))
    return [(start, end + _TOLD_WITHIN) for start, end in spans]
