"""Reads a day and a time of day in English, such as "Friday at 6pm" or "every day 8:00"."""

import re
from datetime import date, datetime, time, timedelta

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_MONTHS = [
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
]  # fmt: skip
_CRON_DAYS = {"day": "*", "weekday": "1-5", "weekend": "6,0"}
_NAMED_TIMES = {"noon": "12:00pm", "midday": "12:00pm"}
_CLOCK = re.compile(
    # A number alone may be a day of the month.
    r"(?:\bat |(?<![\d:-])(?=\d\d?(?::| ?[ap]\.?m)))"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::00)?)? ?(?:(?P<half>[ap])\.?m\.?)?(?![\w:])"
)
# With the hour that each stands for when no time is given.
_PARTS_OF_DAY = {"morning": 9, "afternoon": 15, "evening": 19, "tonight": 20}
_FILLERS = {"at", "on", "the", "of", "from", "this", "and", "o'clock", *_PARTS_OF_DAY} - {"tonight"}
_RANGE = re.compile(r"(?<=[a-z])(?: ?[-–] ?| (?:to|through|thru|until) )(?=[a-z])")
# Without am or pm, "at 4" more likely means the afternoon, and "at 7" the morning.
_FIRST_PLAIN_HOUR = 7
# 29 February may be eight years off.
_YEARS_SEARCHED = 9


def read_phrase(text: str, now: datetime) -> datetime | str | None:
    """One moment, a cron line, or None for other text. `text` is in lower case."""
    text = " ".join(_NAMED_TIMES.get(word, word) for word in text.replace(",", " ").split())
    clock = _CLOCK.search(text)
    rest = _CLOCK.sub(" ", text, count=1).replace("in the ", "").split()
    usual = next((_PARTS_OF_DAY[word] for word in rest if word in _PARTS_OF_DAY), 0)
    if not (clock or usual):
        return None
    at = _time(clock, usual) if clock else time(usual)
    words = _RANGE.sub("-", " ".join(word for word in rest if word not in _FILLERS)).split()
    match words:
        case ["daily" | "everyday"]:
            days = ["day"]
        case ["every" | "each"] if usual:
            days = ["day"]
        case ["every" | "each", *named] | ["weekly", *named]:
            days = [word.removesuffix("s") for word in named]
        case [_, *_] if all(word.endswith(("days", "weekends")) for word in words) or any(
            "-" in _cron_weekday(word) for word in words
        ):
            days = [word.removesuffix("s") for word in words]
        case _:
            moments = [datetime.combine(day, at, now.tzinfo) for day in _dates(words, now.date())]
            # One that has passed is given too, for the caller to say so.
            return next((one for one in moments if one > now), moments[0] if moments else None)
    fields = [_CRON_DAYS.get(day) or _cron_weekday(day) for day in days]
    return f"{at.minute} {at.hour} * * {','.join(fields)}" if fields and all(fields) else None


def _time(clock: re.Match[str], usual_hour: int) -> time:
    hour = int(clock["hour"])
    if (clock["half"] or usual_hour) and 1 <= hour <= 12:
        is_pm = clock["half"] == "p" if clock["half"] else usual_hour > 12
        hour = hour % 12 + (12 if is_pm else 0)
    elif not clock["minute"] and hour < _FIRST_PLAIN_HOUR:
        raise ValueError("it needs am or pm")
    return time(hour, int(clock["minute"] or 0))


def _dates(words: list[str], today: date) -> list[date]:
    """Those that the words may mean, earliest first."""
    days = [today + timedelta(days=ahead) for ahead in range(8)]
    match words:
        case []:
            return days[:2]
        case ["today" | "tonight"]:
            return days[:1]
        case ["tomorrow"]:
            return days[1:2]
        case [word] | ["next", word] if weekday := _number(word, _WEEKDAYS):
            return [day for day in days[len(words) - 1 :] if day.isoweekday() == weekday]
        case [word] if re.fullmatch(r"\d{4}-\d\d-\d\d", word):
            return [date.fromisoformat(word)]
        case [word, *rest] if weekday := _number(word, _WEEKDAYS):
            return [day for day in _dates(rest, today)[:1] if day.isoweekday() == weekday]
        case [first, second, *year] if len(year) < 2:
            name, number = (first, second) if first.isalpha() else (second, first)
            month, day = _number(name, _MONTHS), re.fullmatch(r"(\d\d?)(?:st|nd|rd|th)?", number)
            if month and day and all(map(str.isdecimal, year)):
                years = [*map(int, year)] or range(today.year, today.year + _YEARS_SEARCHED)
                dates = (date(one, month, 1) + timedelta(days=int(day[1]) - 1) for one in years)
                return [one for one in dates if one.month == month and (year or one >= today)]
    return []


def _cron_weekday(word: str) -> str:
    """Of a day, or of a range of days."""
    ends = [_number(end.removesuffix("s"), _WEEKDAYS) for end in word.split("-", 1)]
    return "-".join(map(str, ends)) if all(ends) else ""


def _number(word: str, names: list[str]) -> int | None:
    """From 1. Three letters of a name are enough."""
    return next((n for n, name in enumerate(names, 1) if word[2:] and name.startswith(word)), None)
