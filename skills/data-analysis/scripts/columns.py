"""Decides what each column holds, and settles the cells that can be read in two ways."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from typing import NamedTuple
from unicodedata import normalize

import pandas as pd
from cells import MISSING, SIDE, Value, read_date, read_number
from files import on_lines

_CODE = re.compile(r"0\d+|\d{16,}|\+\d{9,}")
_DATE_NAME = re.compile(r"(?i)(?<!to )\b(?:date|datum|fecha|дата)\b")
_MEANING = {
    "point": "a decimal point. If wrong, use --decimal comma",
    "comma": "a decimal comma. If wrong, use --decimal point",
    "dmy": "the day first. If wrong, use --dates mdy",
    "mdy": "the month first. If wrong, use --dates dmy",
}
_SIGNS = {
    "cr": "credits (Cr) as positive and debits (Dr) as negative. To swap, use --positive dr",
    "dr": "debits (Dr) as positive and credits (Cr) as negative. To swap, use --positive cr",
}
Found = dict[str, Value]
Note = Callable[[str], None]


class Column(NamedTuple):
    name: str
    kind: str
    # By line. Numbers are Decimals, so that sums of money are exact.
    values: pd.Series
    unit: str = ""


def read_columns(
    frame: pd.DataFrame, options: Namespace, delimiter: str, notes: list[str]
) -> list[Column]:
    numbers = [_read(cells, read_number) for _, cells in frame.items()]
    votes = _votes(value for found in numbers for value in found.values())
    # Where nothing tells: spreadsheets use semicolons in the places that use decimal commas.
    mark = max(["point", "comma"][:: -1 if delimiter == ";" else 1], key=votes.__getitem__)
    columns = []
    for (name, cells), found in zip(frame.items(), numbers, strict=True):

        def note(text: str, name: str = name) -> None:
            notes.append(f"{name} {text}")

        given = cells[~cells.str.lower().isin(MISSING)]
        days = _read(given, _serial) if _DATE_NAME.search(name) else {}
        if found and found.keys() <= days.keys():
            note("was read as dates written as numbers.")
            found = {}
        if code := next(filter(_CODE.fullmatch, found), None):
            note(f'was read as text, since "{code}" looks like a code.')
            columns.append(Column(name, "text", _labels(cells, options.exact, note)))
        elif _mostly(given, found):
            found = _signed(found, options.positive, note)
            values = _settle(given, found, options.decimal, mark, note)
            if len(units := sorted({value.unit for value in found.values()} - {""})) > 1:
                note(f"mixes {' and '.join(units)}. Nothing was converted, so totals mislead.")
            unit = units[0] if len(units) == 1 else ""
            columns.append(Column(name, "number", values.reindex(cells.index), unit))
        elif _mostly(given, days := _read(given, read_date) | days):
            values = _settle(given, days, options.dates, "dmy", note)
            columns.append(Column(name, "date", values.reindex(cells.index)))
        else:
            if found or days:
                note("mixes text with numbers or dates, so it was read as text.")
            if len(given) and given.str.fullmatch(f"(?:{SIDE})[.]?").all():
                note("tells credits from debits, but sums ignore it. Use --by to part them.")
            columns.append(Column(name, "text", _labels(cells, options.exact, note)))
    return columns


def _read(cells: pd.Series, read: Callable[[str], Value | None]) -> Found:
    return {text: value for text in cells.unique() if (value := read(text))}


def _serial(text: str) -> Value | None:
    """A spreadsheet's day number, or a date such as 20240115."""
    if re.fullmatch(r"[2-5]\d{4}(?:[.,]\d+)?", text):
        day = date(1899, 12, 30) + timedelta(int(text[:5]))
        return Value({"dmy": day, "mdy": day})
    return read_date(f"{text[:4]}-{text[4:6]}-{text[6:]}") if len(text) == 8 else None


def _mostly(given: pd.Series, found: Found) -> bool:
    """One word, however often it comes, stands for "no value"."""
    others = given[~given.isin(found)]
    return bool(found) and (len(others) <= len(given) / 2 or others.nunique() == 1)


def _votes(values: Iterable[Value]) -> Counter[str]:
    return Counter(next(iter(value.ways)) for value in values if len(value.ways) == 1)


def _signed(found: Found, positive: str | None, note: Note) -> Found:
    sides = {value.side for value in found.values() if any(value.ways.values())}
    if sides <= {""}:
        return found
    # Where only credits are marked, as on a card's statement, the rest are debits.
    rest = "dr" if sides == {"", "cr"} else "cr" if sides == {"", "dr"} else ""
    positive = positive or rest or "cr"
    unmarked = f" Unmarked amounts count as {(rest or positive).title()}." * ("" in sides)
    note(f"counts {_SIGNS[positive]}.{unmarked}")
    for text, value in found.items():
        sign = 1 if (value.side or rest or positive) == positive else -1
        ways = {way: sign * (abs(n) if value.side else n) for way, n in value.ways.items()}
        found[text] = value._replace(ways=ways)
    return found


def _settle(given: pd.Series, found: Found, told: str | None, usual: str, note: Note) -> pd.Series:
    votes = _votes(found.values())
    way = told or max([usual, *votes], key=votes.__getitem__)
    unsure = next((text for text, value in found.items() if len({*value.ways.values()}) > 1), None)
    if len({*votes, way}) > 1:
        note(f"is written in two ways. What could be either has {_MEANING[way]}.")
    elif unsure and not votes and not told:
        note(f'is ambiguous: "{unsure}" was read with {_MEANING[way]}.')
    elif way == "comma" and votes:
        note("has decimal commas.")
    if len(odd := given[~given.isin(found)]):
        note(f'is unreadable on {on_lines(odd.index)} ("{odd.iloc[0][:40]}"): counted missing.')
    chosen = {text: v.ways.get(way, next(iter(v.ways.values()))) for text, v in found.items()}
    return given.map(chosen)


def _labels(cells: pd.Series, exact: bool, note: Note) -> pd.Series:
    """Only an empty cell is missing: NA may be Namibia. Variants take the commonest spelling."""

    def alike(texts: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
        groups: dict[str, list[str]] = {}
        for text in texts:
            groups.setdefault(key(text) or text, []).append(text)
        return [group for group in groups.values() if len(group) > 1]

    def listed(groups: list[list[str]]) -> str:
        shown = (" and ".join(f'"{text[:40]}"' for text in group[:4]) for group in groups[:3])
        return "; ".join(shown) + f"; and {len(groups) - 3:,} more" * (len(groups) > 3)

    cells = cells.where(cells != "")
    spellings = [] if exact else cells.value_counts().index
    if same := alike(spellings, lambda text: normalize("NFKC", text).casefold()):
        note(f"has spellings that were merged: {listed(same)}. If wrong, use --exact.")
        usual = {text: group[0] for group in same for text in group}
        cells = cells.map(lambda text: usual.get(text, text))
    texts = cells.dropna().unique()
    if near := alike(texts, lambda t: re.sub(r"[\W_]", "", normalize("NFKD", t).casefold())):
        note(f"has similar spellings that were kept apart: {listed(near)}.")
    return cells
