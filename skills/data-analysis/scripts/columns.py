"""Decides what each column holds, and settles the cells that can be read in two ways."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Literal

from cells import Number, is_missing, read_date, read_number
from table import Table, on_lines

_LEAST_SHARE = 0.7
_CODE = re.compile(r"0\d+|\d{16,}")
_DATE_NAME = re.compile(r"(?i)(?<!to )\b(?:date|datum|fecha|дата)\b")
_SERIAL = re.compile(r"[2-5]\d{4}(?:[.,]\d+)?")
_DAY_ZERO = date(1899, 12, 30)
_MEANING = {
    ".": "a decimal point. If wrong, use --decimal comma",
    ",": "a decimal comma. If wrong, use --decimal point",
    "dmy": "the day first. If wrong, use --dates mdy",
    "mdy": "the month first. If wrong, use --dates dmy",
}
Readings = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Literal["number", "date", "text"]
    # One for each row, and None where it is missing.
    values: list[Any]
    unit: str = ""

    @property
    def present(self) -> list[Any]:
        return [value for value in self.values if value is not None]


def read_columns(
    table: Table, decimal: str | None, dates: str | None, notes: list[str]
) -> list[Column]:
    cells = list(zip(*(row.cells for row in table.rows), strict=True))
    numbers = [_numbers(column) for column in cells]
    votes = _votes(number.readings for column in numbers for number in column.values())
    # Where nothing tells: spreadsheets use semicolons in the places that use decimal commas.
    usual_mark = max(",." if table.delimiter == ";" else ".,", key=lambda mark: votes[mark])
    columns = []
    for name, texts, found in zip(table.names, cells, numbers, strict=True):
        reader = _Reader(table, name, texts, notes)
        if _DATE_NAME.search(name) and found and all(map(_SERIAL.fullmatch, found)):
            notes.append(f"{name} was read as a spreadsheet's day numbers.")
            serials = {t: {"dmy": _DAY_ZERO + timedelta(int(t[:5]))} for t in found}
            columns.append(Column(name, "date", reader.values(serials, None, "dmy")))
        elif reader.is_mostly(found):
            readings = {text: number.readings for text, number in found.items()}
            values = reader.values(readings, decimal, usual_mark)
            columns.append(Column(name, "number", values, reader.unit(found)))
        elif reader.is_mostly(days := {t: day for t in set(texts) if (day := read_date(t))}):
            columns.append(Column(name, "date", reader.values(days, dates, "dmy")))
        elif any(texts) or not name.startswith("column "):
            if found and reader.is_mostly(found, 0.3):
                notes.append(f"{name} mixes numbers and text, so it was read as text.")
            columns.append(Column(name, "text", [None if is_missing(t) else t for t in texts]))
    return columns


def _numbers(texts: Iterable[str]) -> dict[str, Number]:
    distinct = set(texts)
    if any(map(_CODE.fullmatch, distinct)):
        return {}
    return {text: number for text in distinct if (number := read_number(text))}


def _votes(readings: Iterable[Mapping[str, Any]]) -> Counter[str]:
    return Counter(next(iter(ways)) for ways in readings if len(ways) == 1)


@dataclass(frozen=True)
class _Reader:
    table: Table
    name: str
    texts: tuple[str, ...]
    notes: list[str]

    def is_mostly(self, found: Mapping[str, object], share: float = _LEAST_SHARE) -> bool:
        given = sum(not is_missing(text) for text in self.texts)
        return bool(found) and sum(text in found for text in self.texts) >= share * given

    def values(self, readings: Readings, forced: str | None, usual: str) -> list[Any]:
        votes = _votes(readings.values())
        way = forced or max([usual, *votes], key=lambda way: votes[way])
        unsure = next((t for t in self.texts if len({*readings.get(t, {}).values()}) > 1), None)
        if len(votes) > 1:
            self._note(f"is written in two ways. What could be either has {_MEANING[way]}.")
        elif unsure and not votes and not forced:
            self._note(f'is ambiguous: "{unsure}" was read with {_MEANING[way]}.')
        elif way == "," and votes:
            self._note("has decimal commas.")
        odd = [at for at, t in enumerate(self.texts) if t not in readings and not is_missing(t)]
        if odd:
            where = on_lines([self.table.rows[at] for at in odd])
            self._note(f'is unreadable on {where} ("{self.texts[odd[0]][:40]}"): counted missing.')
        chosen = {text: ways.get(way, next(iter(ways.values()))) for text, ways in readings.items()}
        return [chosen.get(text) for text in self.texts]

    def unit(self, found: Mapping[str, Number]) -> str:
        units = sorted({number.unit for number in found.values()} - {""})
        if len(units) > 1:
            self._note(f"mixes {' and '.join(units)}. Nothing was converted, so totals mislead.")
        return units[0] if len(units) == 1 else ""

    def _note(self, text: str) -> None:
        self.notes.append(f"{self.name} {text}")
