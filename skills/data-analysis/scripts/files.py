"""Turns a file into sheets: for each, its rows of text by line number, and notes."""

import csv
import io
import re
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from itertools import groupby
from typing import Any
from unicodedata import normalize

from cells import read_number

# In order of preference: commas also occur in numbers and in prose.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_MARKDOWN = re.compile(r"^(?:```\w*|\|?(?: *:?-{2,}:? *\|)+[ :-]*)$", re.MULTILINE)
# chardet weighs only the start of its input, and plain ASCII tells it nothing.
_LONG_ASCII = re.compile(rb"(?<=[\t-~]{16})(?:[\t-~]{2}(?=[\t-~]{16}))++")
_MOST_UNPACKED = 50_000_000


class BadInput(Exception):
    pass


@dataclass
class Sheet:
    name: str = ""
    rows: dict[int, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    hidden: bool = False
    delimiter: str = ","


def on_lines(lines: Any) -> str:
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, list(lines)[:5]))}{more}"


def read_sheets(data: bytes, encoding: str | None, delimiter: str | None) -> list[Sheet]:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(io.BytesIO(data))
    sheet = Sheet()
    text = _MARKDOWN.sub("", _decode(data, encoding, sheet.notes))
    if hint := re.match(r'"?sep=(.)"?[,;\t]*$', text, re.IGNORECASE | re.MULTILINE):
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    if not delimiter:
        fits = {mark: _fit(text[:200_000], mark) for mark in _DELIMITERS}
        delimiter = max(fits, key=fits.__getitem__)
        if fits[delimiter] and delimiter != ",":
            sheet.notes.append(f"columns are separated by {_DELIMITERS[delimiter]}.")
    sheet.rows, sheet.delimiter = _split(text, delimiter, check=True), delimiter
    return [sheet]


def _decode(data: bytes, encoding: str | None, notes: list[str]) -> str:
    sound = data.rstrip(b"\0").decode(errors="ignore")
    broken = len(data.rstrip(b"\0")) - len(sound.encode())
    # A stray byte doesn't make UTF-8 a code page.
    if "\0" not in sound and 3 * broken <= len(sound) - len(sound.encode("ascii", "ignore")):
        encoding = encoding or "utf-8"
    if not encoding:
        import chardet

        sample, era = _LONG_ASCII.sub(b"", data.rstrip(b"\x1a")), chardet.EncodingEra.MODERN_WEB
        guesses = chardet.detect_all(sample, True, encoding_era=era, prefer_superset=True)
        # A few signs such as £ fit many code pages, and this is by far the commonest.
        odds = {"Windows-1252": 1.6}
        best = max(guesses, key=lambda one: one["confidence"] * odds.get(one["encoding"], 1))
        encoding = best["encoding"]
        notes.append(f"it was read as {encoding}. If letters look wrong, use --encoding NAME.")
    try:
        text = data.decode(encoding, "replace").rstrip("\x1a\0") if encoding else "\0"
    except LookupError:
        raise BadInput(f"there is no encoding {encoding}. Try utf-8 or cp1252.") from None
    if "\0" in text:
        raise BadInput("it holds binary data, not a table. Save it as CSV or .xlsx.")
    if "\ufffd" in text:
        notes.append("some letters are damaged, and show as \ufffd.")
    return re.sub(r"\r\r\n|\r\n?", "\n", text.replace("\ufeff", ""))


def _tidy(cell: str) -> str:
    cell = " ".join(normalize("NFC", cell).replace("\u200b", "").split())
    # Exports write ="007" to keep a spreadsheet from dropping the zeros.
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _split(text: str, delimiter: str, check: bool = False) -> dict[int, list[str]]:
    """pandas' own reader loses the line numbers, which notes need."""
    csv.field_size_limit(len(text) + 9)
    lines = io.StringIO(text + "\n\n").readlines()
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    rows, line, reader = {}, 1, read(lines)
    for cells in reader:
        try:
            if check and reader.line_num > line:  # An open quote swallows the rows below it.
                next(read(lines[line - 1 : reader.line_num], strict=True))
        except csv.Error:
            raise BadInput(f"a quote on line {line} is never closed. Close it.") from None
        if any(cells := [_tidy(cell) for cell in cells]):
            rows[line] = cells
        line = reader.line_num + 1
    return rows


def _fit(text: str, delimiter: str) -> int:
    """High when the delimiter splits many rows on end, and into as many cells."""
    rows = _split(text, delimiter).values()
    split = [row for row in rows if len(row) > 1]
    if not split or (len(split) < len(rows) and all(read_number(delimiter.join(r)) for r in split)):
        return 0
    runs = (len(list(run)) for is_split, run in groupby(len(r) > 1 for r in rows) if is_split)
    return max(runs) + max(Counter(map(len, split)).values())


def _workbook(file: io.BytesIO) -> list[Sheet]:
    from openpyxl import load_workbook

    try:
        size = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        books = size <= _MOST_UNPACKED and [load_workbook(file, data_only=d) for d in (True, False)]
    except Exception:  # noqa: BLE001 - openpyxl raises whatever its parsers do.
        raise BadInput(
            "it is damaged, has a password, or is no .xlsx. Save the sheet as CSV or .xlsx."
        ) from None
    if not books:
        raise BadInput("it unpacks to over 50 MB. Save the sheet as CSV.")
    return [_sheet(*pair) for pair in zip(*(book.worksheets for book in books), strict=True)]


def _sheet(page: Any, formulas: Any) -> Sheet:
    sheet = Sheet(page.title, hidden=page.sheet_state != "visible")
    # iter_rows would make every cell up to the last formatted one, which may be billions.
    texts = {at: text for at, cell in page._cells.items() if (text := _shown(cell))}
    results = [page.cell(*at) for at, cell in formulas._cells.items() if cell.data_type == "f"]
    # Programs that write workbooks store no result for a formula, or 0 for them all.
    unsaved = {c.row for c in results if c.data_type == "n" and not c.value}
    if any(cell.value for cell in results):
        unsaved = {c.row for c in results if c.data_type == "n" and c.value is None}
    used, filled = {row for row, _ in texts}, set()
    for merged in page.merged_cells.ranges:
        label = texts.get((merged.min_row, merged.min_col))
        if label and not read_number(label):
            below = used.intersection(range(merged.min_row + 1, merged.max_row + 1))
            texts |= {(row, merged.min_col): label for row in below}
            filled |= below
    for (row, column), text in sorted(texts.items()):
        cells = sheet.rows.setdefault(row, [])
        cells += [""] * (column - 1 - len(cells)) + [text]
    hidden = {row for row in sheet.rows if page.row_dimensions[row].hidden}
    for lines, note in (
        (unsaved, "formulas on {} have no saved result. Recalculate and save in a spreadsheet."),
        (filled, "a merged cell's label was repeated on {}."),
        (hidden, "hidden or filtered rows were counted too: {}."),
    ):
        if lines:
            sheet.notes.append(note.format(on_lines(sorted(lines))))
    return sheet


def _shown(cell: Any) -> str:
    if type(cell.value) not in (int, float):
        return "" if cell.value is None else _tidy(str(cell.value))
    # The format may hold the unit, or the side of an account.
    form = re.sub(r"\[\$|[_*].", "", cell.number_format)
    unit = "".join(re.findall(r"[$€£¥₹%]", form)[:1])
    side = "" if ";" in form else "".join(re.findall(r"\b[CD]r\b", form)[:1])
    scale = 100 if "%" in re.sub(r'"[^"]*"|\\.', "", form) else 1
    text = f"{Decimal(f'{cell.value * scale:.15g}'):f}"
    # A fourth decimal keeps 1.234 from being taken for thousands.
    return _tidy(f"{text}{'0' * (text[-4:-3] == '.')} {unit} {side}")
