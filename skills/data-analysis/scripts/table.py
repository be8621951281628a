"""Finds the table in a file: its delimiter, its header, and the rows that are data."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise

from cells import is_missing, is_value, read_number
from decoding import BadInput

# In order of preference: commas also occur in numbers and in prose.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_TOTAL = re.compile(
    r"(?:grand |sub-? ?|sous-)?(?:totals?|totale|totaal|totalt|totaux)(?: général| general)?"
    r"|sum|summe|gesamt(?:summe)?|zwischensumme|suma|summa|somme|razem|celkem|toplam"
    r"|итого|всего|合計|合计|总计|합계",
    re.IGNORECASE,
)
_SAMPLE_CHARS = 200_000
_TOP_ROWS = 40


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class Table:
    names: list[str]
    rows: list[Row]
    delimiter: str


def read_table(text: str, delimiter: str | None, header: int | None, notes: list[str]) -> Table:
    if hint := re.match(r'"?sep=(.)"?[,;\t]*$', text, re.IGNORECASE | re.MULTILINE):
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    if not delimiter:
        delimiter = max(_DELIMITERS, key=lambda mark: _fit(text[:_SAMPLE_CHARS], mark))
        if not _fit(text[:_SAMPLE_CHARS], delimiter):
            delimiter = "\t"
        elif delimiter != ",":
            notes.append(f"columns are separated by {_DELIMITERS[delimiter]}.")
    rows = _split(text, delimiter)
    if not rows:
        raise BadInput("the file is empty. Export it again.")
    _check_quotes(text, delimiter, notes)
    names, rows = _take_header(rows, header, notes)
    rows = _data_rows(rows, names, notes)
    if not rows:
        raise BadInput("there is a header but no rows of data. Export it again, or use --header 0.")
    rows = _squared(rows, len(names), notes)
    return Table(_distinct(names), rows, delimiter)


def on_lines(rows: list[Row]) -> str:
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return f"line{'s' * (len(rows) > 1)} {', '.join(str(row.line) for row in rows[:5])}{more}"


def _split(text: str, delimiter: str) -> list[Row]:
    csv.field_size_limit(max(len(text), 1))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        row = Row(line, [_tidy(cell) for cell in cells])
        line = reader.line_num + 1
        if any(row.cells):
            rows.append(row)
    return rows


def _tidy(cell: str) -> str:
    cell = " ".join(cell.split())
    # Exports write ="007" to keep a spreadsheet from dropping the zeros.
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _fit(text: str, delimiter: str) -> int:
    """High when the delimiter splits many rows on end, and into as many cells."""
    rows = _split(text, delimiter)
    split = [row for row in rows if len(row.cells) > 1]
    lone_numbers = len(split) < len(rows) and all(
        read_number(delimiter.join(row.cells)) for row in split
    )
    if not split or lone_numbers:
        return 0
    runs = groupby(len(row.cells) > 1 for row in rows)
    longest = max(len(list(run)) for is_split, run in runs if is_split)
    return longest + max(Counter(len(row.cells) for row in split).values())


def _check_quotes(text: str, delimiter: str, notes: list[str]) -> None:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for _ in reader:
            line = reader.line_num + 1
    except csv.Error as error:
        if reader.line_num > line or "end of data" in str(error):
            raise BadInput(f"a quote on line {line} is never closed. Close or remove it.") from None
        notes.append(f"line {line} has text after a closing quote. Both were kept.")


def _take_header(
    rows: list[Row], line: int | None, notes: list[str]
) -> tuple[list[str], list[Row]]:
    if line:
        at = next((at for at, row in enumerate(rows) if row.line == line), -1)
        if at < 0:
            raise BadInput(f"line {line} is empty or past the end. Give --header another line.")
    else:
        at = 0 if line == 0 else _first_of_table(rows)
    if at:
        notes.append(f"skipped {on_lines(rows[:at])} as a title. If wrong, use --header LINE.")
    if line == 0 or (line is None and _is_data(rows[at])):
        notes.append("there is no header, so the columns are numbered. If wrong, use --header 1.")
        return [""] * max(len(row.cells) for row in rows[at:]), rows[at:]
    return rows[at].cells, rows[at + 1 :]


def _first_of_table(rows: list[Row]) -> int:
    counts = Counter(len(row.filled) for row in rows[-1000:])
    width = max(counts, key=lambda count: (counts[count] * count, count))
    top = rows[:_TOP_ROWS]
    at = next((at for at, row in enumerate(top) if _could_start(row, width)), 0)
    # A header with unnamed columns is shorter than the data under it.
    above = rows[at - 1]
    if at and _is_data(rows[at]) and len(above.filled) > 1 and not _is_data(above):
        return at - 1
    if width == 1 and at + 1 < len(top) and is_value(rows[len(rows) // 2].filled[0]):
        return max(next((at for at, row in enumerate(top) if _is_data(row)), 0) - 1, 0)
    return at


def _could_start(row: Row, width: int) -> bool:
    first = row.filled[0]
    is_remark = first.startswith("# ") or (first.endswith(":") and len(row.filled) <= 2)
    return len(row.filled) >= width and not is_remark


def _is_data(row: Row) -> bool:
    values = [cell for cell in row.filled if is_value(cell)]
    # Years or months in rising order name columns.
    periods = all(re.fullmatch(r"(?:19|20)\d\d(?:-\d\d){0,2}|[A-Za-z]+.\d{4}", v) for v in values)
    ordered = all(a < b or a[0].isalpha() for a, b in pairwise(values))
    return bool(values) and not (periods and ordered and len(values) > 1)


def _data_rows(rows: list[Row], names: list[str], notes: list[str]) -> list[Row]:
    end = len(rows)
    while end > 1 and len(names) > 1 and _is_footnote(rows[end - 1], rows[end - 2]):
        end -= 1
    start = int(end > 2 and _is_units(rows[0], rows[1]))
    kinds: dict[str, list[Row]] = {"": [], "totals": [], "a repeated header": []}
    for row in rows[start:end]:
        repeated = row.cells == names
        kinds["a repeated header" if repeated else "totals" if _is_total(row) else ""].append(row)
    data = kinds.pop("")
    if len(data) > 2 and _is_unlabelled_total(data[-1], data[:-1]):
        kinds["totals"].append(data.pop())
    for kind, dropped in (kinds | {"units": rows[:start], "a footnote": rows[end:]}).items():
        if dropped:
            notes.append(f"left out {on_lines(dropped)} as {kind}.")
    return data


def _is_units(row: Row, below: Row) -> bool:
    """It has words wherever the next row has numbers."""
    over_values = [a for a, b in zip(row.cells, below.cells, strict=False) if is_value(b)]
    return not any(map(is_value, row.filled)) and not all(map(is_missing, over_values))


def _is_footnote(row: Row, before: Row) -> bool:
    text = row.filled[0]
    apart = row.line > before.line + 1 or text.count(" ") > 1 or ":" in text
    return len(row.filled) == 1 and apart and not is_value(text)


def _is_total(row: Row) -> bool:
    label, *rest = row.filled
    return bool(
        rest
        and _TOTAL.fullmatch(label.strip(":*. "))
        and all(read_number(cell) or is_missing(cell) for cell in rest)
    )


def _is_unlabelled_total(row: Row, above: list[Row]) -> bool:
    """Its label is blank, or starts like a total, and its numbers add up those above."""
    label = row.cells[0]
    if label and not _TOTAL.fullmatch(label.split()[0].strip(":")):
        return False
    for at, cell in enumerate(row.cells):
        if number := read_number(cell):
            parts = [n for r in above if at < len(r.cells) and (n := read_number(r.cells[at]))]
            for mark, total in number.readings.items():
                if total and total == sum(part.readings.get(mark, 0) for part in parts):
                    return True
    return False


def _squared(rows: list[Row], width: int, notes: list[str]) -> list[Row]:
    long = [row for row in rows if any(row.cells[width:])]
    if len(long) > len(rows) / 2:
        raise BadInput(
            f"there are more cells than the header's {width} on {on_lines(long)}. Put quotes "
            "around values that hold the delimiter, or use --delimiter or --header."
        )
    if long:
        notes.append(
            f"ignored cells past the last column on {on_lines(long)}. "
            "If a value there holds the delimiter without quotes, the figures are off."
        )
    return [Row(row.line, (row.cells + [""] * width)[:width]) for row in rows]


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for number, name in enumerate(names, 1):
        seen[name] += 1
        repeat = f" ({seen[name]})" if seen[name] > 1 else ""
        distinct.append(name + repeat if name else f"column {number}")
    return distinct
