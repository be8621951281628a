"""Prints figures for each column of a CSV file, and draws chart.png."""

import argparse
import io
import sys
from pathlib import Path

from chart import Chart
from columns import Column, read_columns
from decoding import BadInput, decode
from figures import (
    PERIODS,
    STATS,
    Groups,
    describe,
    group,
    label,
    main_grouping,
    main_measure,
    plain,
    short,
)
from table import read_table

_MOST_BYTES = 20_000_000
_MOST_LINES = 62
_MARKS = {"comma": ",", "point": "."}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--columns", nargs="+", default=[], metavar="NAME", help="only these")
    parser.add_argument("--by", metavar="NAME", help="the column to group by")
    parser.add_argument("--stat", choices=STATS, help="the figure for each group")
    parser.add_argument("--per", choices=PERIODS, help="the step, when grouping by a date")
    parser.add_argument("--decimal", choices=_MARKS)
    parser.add_argument("--dates", choices=("dmy", "mdy"))
    parser.add_argument("--delimiter", type=lambda text: "\t" if text in ("tab", r"\t") else text)
    parser.add_argument("--encoding")
    parser.add_argument("--header", type=int, metavar="LINE", help="its line, or 0 for none")
    options = parser.parse_args()
    if options.delimiter and (len(options.delimiter) > 1 or options.delimiter in ' "\r\n'):
        parser.error('--delimiter takes one character, such as ";", or the word tab')
    return options


def load(options: argparse.Namespace, notes: list[str]) -> list[Column]:
    try:
        with options.file.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        here = ", ".join(sorted(path.name for path in Path().iterdir())[:20]) or "nothing"
        raise BadInput(f"{error.strerror}. The workspace holds: {here}.") from None
    if len(data) > _MOST_BYTES:
        raise BadInput(f"it is over {_MOST_BYTES // 10**6} MB. Export fewer rows or columns.")
    text = decode(data, options.encoding, notes)
    table = read_table(text, options.delimiter, options.header, notes)
    return read_columns(table, _MARKS.get(options.decimal), options.dates, notes)


def find(columns: list[Column], name: str) -> list[Column]:
    """One column, or several if the name is a list with commas."""
    by_name = {c.name.casefold(): c for c in columns} | {c.name: c for c in columns}
    if column := by_name.get(name) or by_name.get(name.strip().casefold()):
        return [column]
    if "," in name:
        return [column for part in name.split(",") for column in find(columns, part)]
    known = ", ".join(column.name for column in columns[:_MOST_LINES])
    raise BadInput(f'there is no column "{name}". Choose from: {known}.')


def show(lines: list[str], indent: str = "") -> None:
    for line in lines[:_MOST_LINES]:
        print(indent + line)
    if len(lines) > _MOST_LINES:
        print(f"{indent}… and {len(lines) - _MOST_LINES} more")


def draw(groups: Groups | None, measure: Column | None, source: str) -> None:
    if groups:
        chart = Chart(title := groups.title, source)
        if groups.positions and len(groups.positions) > 2:
            chart.line(groups, groups.positions)
        else:
            chart.bars(groups)
    elif measure:
        chart = Chart(title := f"Distribution of {label(measure)}", source)
        chart.histogram(measure.present)
    else:
        print("No chart: there is nothing to compare.")
        return
    chart.save("chart.png")
    print(f"chart.png: {title}")
    if chart.lacks_letters:
        print("Note: no font here has some of the chart's letters. Install the Noto fonts.")


def analyze(options: argparse.Namespace) -> None:
    notes: list[str] = []
    columns = load(options, notes)
    chosen = [column for name in options.columns for column in find(columns, name)]
    by = find(columns, options.by)[0] if options.by else None
    if options.per and not by:
        by = next((column for column in columns if column.kind == "date"), None)
    if options.per and not (by and by.kind == "date"):
        raise BadInput("--per needs a column of dates. Name one with --by, or leave --per out.")
    if chosen:
        measures = [column for column in chosen if column.kind == "number" and column is not by]
    else:
        measures = list(filter(None, [main_measure([c for c in columns if c is not by])]))
    pool = columns if options.stat and measures else chosen or columns
    by = by or main_grouping(pool, bool(measures))

    size = f"{len(columns[0].values)} rows, {len(columns)} columns"
    print(f"{options.file.name}: {size}")
    show(notes, "Note: ")
    show([describe(column) for column in chosen or columns])
    targets: list[Column | None] = [*measures] or [None]
    tables = [group(target, by, options.stat, options.per) for target in targets] if by else []
    for groups in tables:
        print(f"{groups.title}:")
        show([f"{short(key)}: {plain(value)}" for key, value in groups.values.items()], "  ")
    draw(tables[0] if tables else None, targets[0], f"{options.file.name}, {size}")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    options = parse_options()
    try:
        analyze(options)
    except BadInput as error:
        sys.exit(f"Can't analyze {options.file.name}: {error}")


if __name__ == "__main__":
    main()
