"""Reads numbers and dates as people and spreadsheets write them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

_MISSING = {"", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "\\n"}
_UNIT = (
    r"[A-Z]{0,2}\$|[€£¥₹₽₩₺₪₴฿円元%]|zł|Kč|kr\.?|Ft|Fr\.|руб\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|RUB|ZAR"
)
_NUMBER = re.compile(
    rf"[-+(]? ?(?P<before>{_UNIT})? ?[-+(]? ?(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)\.?"
    rf"(?P<power>[eE][-+]?\d{{1,2}})?\)? ?(?P<after>{_UNIT})? ?[-)]?"
)
# By decimal mark. Groups of two are the Indian way.
_DIGITS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{2,3})*[,' ]\d{3})(?:\.\d+)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?"),
}
_LOOKALIKES = str.maketrans("−–－’，．％￥０１２３４５６７８９", "---',.%¥0123456789")
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {name[:n]: at for at, name in enumerate(_MONTH_NAMES, 1) for n in (3, 4, 9)}
_TIME = re.compile(r"(?:T|,? +)\d\d?:\d\d.*")
_DATE = re.compile(r"(\w+?)(?:st|nd|rd|th)?[-/., ]+(\w+?)(?:st|nd|rd|th)?(?:[-/., ]+(\d+))?")


@dataclass(frozen=True, slots=True)
class Number:
    # Its value under each decimal mark with which it can be read.
    readings: dict[str, Decimal]
    unit: str


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_value(cell: str) -> bool:
    return bool(read_number(cell) or read_date(cell))


def read_number(cell: str) -> Number | None:
    cell = cell.translate(_LOOKALIKES)
    match = _NUMBER.fullmatch(cell) if len(cell) < 50 else None
    if not match or cell.count("(") != cell.count(")"):
        return None
    digits, power = match["digits"], match["power"] or ""
    sign = "-" if re.search("(?<![eE])[-(]", cell) else ""
    readings = {
        mark: Decimal(sign + re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + power)
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }
    return Number(readings, match["before"] or match["after"] or "") if readings else None


def read_date(cell: str) -> dict[str, date]:
    """The date under each order, "dmy" or "mdy", in which it can be read."""
    match = _DATE.fullmatch(_TIME.sub("", cell).lower()) if len(cell) < 50 else None
    if not match:
        return {}
    first, second, third = match.groups()
    if third is None:
        if first in _MONTHS and len(second) == 4:
            return _valid(dmy=(second, first, "1"), mdy=(second, first, "1"))
        if not re.fullmatch(r"(?:19|20)\d\d[-/]\d\d", cell):
            return {}
        third = "1"
    if len(first) == 4 and first.isdecimal():
        return _valid(dmy=(first, second, third), mdy=(first, second, third))
    day_first, month_first = (third, second, first), (third, first, second)
    if first in _MONTHS or second in _MONTHS:
        named = month_first if first in _MONTHS else day_first
        return _valid(dmy=named, mdy=named)
    return _valid(dmy=day_first, mdy=month_first)


def _valid(**orders: tuple[str, str, str]) -> dict[str, date]:
    found = {}
    for order, (year, month, day) in orders.items():
        with suppress(ValueError, OverflowError):
            century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
            if len(year) in (2, 4):
                found[order] = date(century + int(year), int(_MONTHS.get(month, month)), int(day))
    return found
