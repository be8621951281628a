"""Reads one cell as people and spreadsheets write it, in each way that it can be read."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache
from time import strptime
from typing import NamedTuple

MISSING = {"", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "\\n"}
UNIT = (
    r"[A-Z]{0,2}\$|[€£¥₹₽₩₺₪₴฿円元%]|zł|Kč|kr\.?|Ft|Fr\.|Rs\.?|lei|руб\.?|kg|km|kWh|pcs"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|BRL|MXN|RUB|ZAR"
)
SIDE = "(?i:credit|debit|haben|soll|cr|dr)|D[Bb]"
# Flat 12C and ticket CR-1042 stay text.
_SIDE = re.compile(rf"^({SIDE})(?:\. ?| |(?=\d+[.,]))|\(?({SIDE})\.?\)?$|(?<=[.,]\d\d) ?([CDHS])$")
# Most cells are like this, and need no closer look.
_PLAIN = re.compile(r"-?\d+(?:\.\d\d?)?")
_NUMBER = re.compile(
    rf"[-+(]? ?({UNIT})? ?[-+(]? ?([.,]?\d(?:[\d.,' ]*\d)?|(?<=[$€£] )-$)(?:[.,]-|\.)?"
    rf"([eE][-+]?\d\d?)?\)? ?({UNIT})? ?[-+)]?"
)
# By decimal mark. Groups of two are the Indian way.
_DIGITS = {
    "point": (".", r"(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{2,3})*[,' ]\d{3})(?:\.\d+)?"),
    "comma": (",", r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?"),
}
_LOOKALIKES = str.maketrans("−–－▲△’，．％￥（）０１２３４５６７８９", "-----',.%¥()0123456789")
_EITHER = "Y m d", "Y m", "d b Y", "d B Y", "d b y", "b d Y", "B d Y", "b Y", "B Y"
_DATES = {"dmy": ("d m Y", "d m y", *_EITHER), "mdy": ("m d Y", "m d y", *_EITHER)}


class Value(NamedTuple):
    # By decimal mark, or by the order of day and month.
    ways: dict[str, Decimal] | dict[str, date]
    unit: str = ""
    side: str = ""


def is_value(cell: str) -> bool:
    return bool(read_number(cell) or read_date(cell))


def read_number(cell: str) -> Value | None:
    if len(cell) < 50 and _PLAIN.fullmatch(cell):
        number = Decimal(cell)
        return Value({"point": number} if "." in cell else dict.fromkeys(_DIGITS, number))
    cell, side = cell.translate(_LOOKALIKES), ""
    if marked := _SIDE.search(cell[:50]):
        side = "cr" if "".join(marked.groups(""))[0] in "CcHh" else "dr"
        cell = cell.replace(marked[0], "", 1).strip()
    match = _NUMBER.fullmatch(cell) if len(cell) < 50 else None
    if not match or cell.count("(") != cell.count(")"):
        return None
    before, digits, power, after = match.groups("")
    # Accounts write zero as "$ -", and "12,-" has no cents.
    sign = "-" if re.search("(?<![eE.,])[-(]|[a-z][.]-", cell) and digits != "-" else ""
    digits = digits.replace("-", "0")
    ways = {
        way: Decimal(sign + re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + power)
        for way, (mark, pattern) in _DIGITS.items()
        if re.fullmatch(pattern, digits)
    }
    return Value(ways, before or after, side) if ways else None


def read_date(cell: str) -> Value | None:
    day = re.sub(r"(?:t|,? )\d\d?:\d\d.*|(?<=\d)(?:st|nd|rd|th)|(?<=sep)t\b", "", cell[:50].lower())
    parts = " ".join(re.split("[-/., 年月日]+", day)).strip()
    return _day(parts) if re.fullmatch(r"(\d{1,4} |[a-z]{3,9} ){1,2}\d{1,4}", parts) else None


@cache
def _day(parts: str) -> Value | None:
    ways = {}
    for way, forms in _DATES.items():
        for form in forms:
            with suppress(ValueError):
                day = date(*strptime(parts, "%" + form.replace(" ", " %"))[:3])
                if 1800 <= day.year < 2200:
                    ways[way] = day
                    break
    return Value(ways) if ways else None
