"""Prints figures for each column of a CSV file or a workbook, and draws chart.png."""

import argparse
import gc
import re
import statistics
import sys
import warnings
from decimal import Decimal
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

import pandas as pd
from chart import draw
from columns import Column
from files import BadInput, Sheet, read_sheets
from table import read_table

_MOST_BYTES, _MOST_LINES, _MOST_SHEETS = 20_000_000, 62, 12
_STATS = {"sum": sum, "mean": statistics.mean, "median": statistics.median, "min": min, "max": max}
# The length of an ISO date cut to that step.
_PERIODS = {"day": 10, "month": 7, "year": 4}
_LABEL = re.compile(r"(?i:(?:^|[\W_])(?:id|no|nr|zip|code|year|jahr|année)\.?$|^#$)|[a-z]I[dD]$")
_AMOUNT = re.compile(r"(?i)total|revenue|sales|amount|umsatz|betrag|montant|importe|сумма")
Named = TypeVar("Named", Column, Sheet)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--columns", nargs="+", default=[], metavar="NAME", help="only these")
    parser.add_argument("--by", metavar="NAME", help="the column to group by")
    parser.add_argument("--stat", choices=[*_STATS, "count"], help="the figure for each group")
    parser.add_argument("--per", choices=_PERIODS, help="the step, when grouping by a date")
    parser.add_argument("--sheet", metavar="NAME", help="only this sheet of a workbook")
    parser.add_argument("--decimal", choices=("comma", "point"))
    parser.add_argument("--dates", choices=("dmy", "mdy"))
    parser.add_argument("--positive", choices=("cr", "dr"), help="the side that counts as plus")
    parser.add_argument("--exact", action="store_true", help="tell upper from lower case")
    parser.add_argument("--delimiter", type=lambda text: "\t" if text in ("tab", r"\t") else text)
    parser.add_argument("--encoding")
    parser.add_argument("--header", type=int, metavar="LINE", help="its line, or 0 for none")
    for name in ("--skip", "--keep"):
        parser.add_argument(name, nargs="+", type=int, default=[], metavar="LINE")
    options = parser.parse_args()
    if options.delimiter and (len(options.delimiter) > 1 or options.delimiter in ' "\r\n'):
        parser.error('--delimiter takes one character, such as ";", or the word tab')
    return options


def plain(number: Decimal | int) -> str:
    """No exponent and no thousands separator, so that it can't be misread in any language."""
    exact = Decimal(str(number)) + 0
    return f"{exact:.{max(4, 3 - exact.adjusted())}f}".rstrip("0").rstrip(".")


def short(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:39]}…{text[-20:]}"


def label(column: Column) -> str:
    return short(column.name) + (f" ({column.unit})" if column.unit else "")


def show(lines: list[str], indent: str = "") -> None:
    more = [f"… and {len(lines) - _MOST_LINES} more"] * (len(lines) > _MOST_LINES)
    for line in lines[:_MOST_LINES] + more:
        print(indent + line)


def describe(column: Column) -> str:
    values = column.values.dropna()
    parts = [f"count {len(values)}", f"missing {len(column.values) - len(values)}"]
    if column.kind == "number":
        parts += [f"{name} {plain(of(list(values)))}" for name, of in _STATS.items()]
    elif column.kind == "date":
        parts.append(f"from {min(values)} to {max(values)}")
    elif len(counts := values.value_counts()):
        top = ", ".join(f"{short(text)} ({count})" for text, count in counts.iloc[:5].items())
        parts.append(f"distinct {len(counts)}, top: {top}")
    return f"{label(column)} [{column.kind}]: {', '.join(parts)}"


def find(among: list[Named], name: str, what: str = "column") -> list[Named]:
    """One, or several if the name is a list with commas."""
    by_name = {c.name.casefold(): c for c in among} | {c.name: c for c in among}
    name = normalize("NFC", name)
    if found := by_name.get(name) or by_name.get(" ".join(name.split()).casefold()):
        return [found]
    if "," in name:
        return [found for part in name.split(",") for found in find(among, part, what)]
    known = ", ".join(other.name for other in among[:_MOST_LINES]) or "nothing"
    raise BadInput(f'there is no {what} "{name}". Choose from: {known}.')


def interest(column: Column, measured: bool) -> int:
    """How good the column is to group by."""
    distinct = column.values.nunique()
    if distinct < 2 or (column.kind == "number" and column.name.lower() != "year"):
        return 0
    if column.kind == "text" and distinct <= min(15, column.values.count() - 1):
        return 3
    return 2 if column.kind != "text" else int(distinct <= 30 or not measured)


def group(measure: Column | None, by: Column, options: argparse.Namespace) -> tuple[pd.Series, str]:
    keys, step = by.values, ""
    if by.kind == "date":
        days = (max(keys.dropna()) - min(keys.dropna())).days
        per = options.per or ("day" if days <= 62 else "month" if days <= 5 * 366 else "year")
        keys, step = keys.map(lambda d: str(d)[: _PERIODS[per]], na_action="ignore"), f"{per} of "
    stat = (options.stat or ("mean" if measure.unit == "%" else "sum")) if measure else "count"
    of, values = _STATS.get(stat, len), measure.values.dropna() if measure else keys
    groups = values.groupby(keys[values.index], dropna=False, sort=by.kind != "text")
    figures = groups.agg(lambda members: Decimal(of(list(members))))
    if by.kind == "text":
        figures = figures.sort_values(ascending=False, kind="stable")
    spell = plain if by.kind == "number" else short
    figures.index = ["(missing)" if pd.isna(key) else spell(key) for key in figures.index]
    what = f"{stat.capitalize()} of {label(measure)}" if measure else "Rows"
    return figures, f"{what} by {step}{short(by.name)}"


def report(sheet: Sheet, options: argparse.Namespace, chart: bool) -> bool:
    """Whether it drew the chart."""
    columns = read_table(sheet, options)
    chosen = [column for name in options.columns for column in find(columns, name)]
    by = find(columns, options.by)[0] if options.by else None
    if options.per and (by := by or max(columns, key=lambda c: c.kind == "date")).kind != "date":
        raise BadInput("--per needs a column of dates. Name one with --by, or leave --per out.")
    measures = [c for c in chosen or columns if c.kind == "number" and c is not by]
    if not chosen:  # Results tend to stand on the right.
        measures = [c for c in measures if not _LABEL.search(c.name)]
        measures = sorted(measures, key=lambda c: (bool(_AMOUNT.search(c.name)), c.unit != "%"))[
            -1:
        ]
    pool = columns if options.stat and measures else chosen or columns
    best = max(pool, key=lambda column: interest(column, bool(measures)))
    by = by or (best if interest(best, bool(measures)) else None)

    source = options.file.name + (f', sheet "{sheet.name}"' if sheet.name else "")
    source += f": {len(columns[0].values)} rows, {len(columns)} columns"
    print(source)
    show(sheet.notes, "Note: ")
    show([describe(column) for column in chosen or columns])
    tables = [group(measure, by, options) for measure in measures or [None]] if by else []
    for figures, title in tables:
        print(f"{title}:")
        show([f"{key}: {plain(value)}" for key, value in figures.items()], "  ")
    if chart and tables:
        figures, title = tables[0]
        dated = figures.drop("(missing)", errors="ignore")
        is_line = by.kind == "date" and len(dated) > 2
        draw("line" if is_line else "bars", dated if is_line else figures, title, source)
    elif chart and measures:
        title = f"Distribution of {label(measures[0])}"
        draw("histogram", measures[0].values.dropna(), title, source)
    return chart and bool(tables or measures)


def analyze(options: argparse.Namespace) -> None:
    try:
        with options.file.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        here = ", ".join(sorted(path.name for path in Path().iterdir())[:20]) or "nothing"
        raise BadInput(f"{error.strerror}. The workspace holds: {here}.") from None
    if len(data) > _MOST_BYTES:
        raise BadInput(f"it is over {_MOST_BYTES // 10**6} MB. Export fewer rows or columns.")
    # openpyxl warns of each feature that it would lose on saving.
    with warnings.catch_warnings(action="ignore"):
        sheets = read_sheets(data, options.encoding, options.delimiter)
    sheets = find(sheets, options.sheet, "sheet") if options.sheet else sheets
    sheets = [sheet for sheet in sheets if sheet.rows] or sheets[:1]
    # The longest comes first, to get the chart.
    sheets.sort(key=lambda sheet: (sheet.hidden, -len(sheet.rows)))
    drawn, problems = False, []
    for at, sheet in enumerate(sheets):
        try:
            if at and not options.sheet and (sheet.hidden or at >= _MOST_SHEETS):
                why = "it is hidden" if sheet.hidden else "there are too many"
                raise BadInput(f"{why}. To read it, use --sheet.")
            drawn |= report(sheet, options, not drawn)
        except BadInput as error:
            problems.append(
                f'sheet "{sheet.name}" was left out: {error}' if sheets[1:] else str(error)
            )
    if len(problems) == len(sheets):
        raise BadInput(" ".join(problems))
    show(problems, "Note: ")
    if not drawn:
        print("No chart: there is nothing to compare.")


def main() -> None:
    options = parse_options()
    try:
        analyze(options)
    except BadInput as error:
        sys.exit(f"Can't analyze {options.file.name}: {error}")


if __name__ == "__main__":
    gc.disable()  # It would search millions of cells, again and again, for nothing.
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    main()
