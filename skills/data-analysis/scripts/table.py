"""Finds the table in a sheet: its header, and the rows that are data. It notes all it omits."""

import re
from argparse import Namespace
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
from cells import UNIT, is_value
from columns import Column, read_columns
from files import BadInput, Sheet, on_lines

_UNITS = re.compile(rf"(?:in )?(?:{UNIT}|[cm]?m[²³]?|m?[gls]|[th]|min|°[CF]|units)|\[.+]")
_TOTAL = re.compile(
    r"(?i)\b(?:(?:sub)?tota(?:ls?|le|al|lt|ux)|(?:zwischen)?sum(?:a|m[ae])?|(?:ins)?gesamt\w*|somme"
    r"|razem|celkem|toplam|samtals|yhteensä|összesen|итого|всего|average|mean)\b|[合小总總][計计]|합계"
)


def read_table(sheet: Sheet, options: Namespace) -> list[Column]:
    notes = sheet.notes
    if skipped := [line for line in options.skip if sheet.rows.pop(line, None)]:
        notes.append(f"left out {on_lines(skipped)}, as asked.")
    if not sheet.rows:
        raise BadInput("it is empty. Export it again.")

    def leave_out(lines: list[int], kind: str) -> None:
        if lines := [line for line in lines if line not in options.keep]:
            first, *_ = [sheet.rows.pop(line) for line in lines]
            text = " | ".join(_filled(first))[:80]
            notes.append(f'left out {on_lines(lines)} as {kind} ("{text}"). If wrong, use --keep.')

    def columns(notes: list[str]) -> list[Column]:
        return read_columns(_frame(sheet, names, notes), options, sheet.delimiter, notes)

    names = _take_header(sheet, options.header)
    leave_out([line for line, row in sheet.rows.items() if row == names], "a repeated header")
    leave_out(_footnotes(sheet.rows) if len(_filled(names)) != 1 else [], "a footnote")
    leave_out(_units(sheet.rows), "units")
    if not sheet.rows:
        raise BadInput("there is a header but no rows of data. Export it again, or use --header 0.")
    found = columns(of_columns := [])
    totals, doubts = _totals(sheet.rows, found)
    leave_out(totals, "totals, being the sum of other rows")
    if doubts := [line for line in doubts if line not in options.keep]:
        text = " | ".join(_filled(sheet.rows[doubts[0]]))[:80]
        notes.append(
            f'counted {on_lines(doubts)} ("{text}") as data, since label and numbers '
            "don't both show a total. If it is one, use --skip LINE."
        )
    if totals:
        return columns(notes)
    notes += of_columns
    return found


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _is_data(row: list[str]) -> bool:
    values = list(filter(is_value, row))
    # Years or months in rising order name columns.
    periods = all(re.match(r"(?:19|20)\d\d(?:$|-\d\d)|[A-Za-z]+.\d{4}$", v) for v in values)
    ordered = all(a < b or a[0].isalpha() for a, b in pairwise(values))
    return bool(values) and not (periods and ordered and len(values) > 1)


def _take_header(sheet: Sheet, line: int | None) -> list[str]:
    lines, rows = list(sheet.rows), list(sheet.rows.values())
    if line and line not in lines:
        raise BadInput(f"line {line} is empty or past the end. Give --header another line.")
    at = lines.index(line) if line else 0 if line == 0 else _start([*map(_filled, rows[:1000])])
    if titles := [" ".join(_filled(sheet.rows.pop(title))) for title in lines[:at]]:
        told = f'skipped {on_lines(lines[:at])} as a title ("{" / ".join(titles)[:120]}")'
        sheet.notes.append(f"{told}. If wrong, use --header LINE.")
    if line or (line is None and not _is_data(rows[at])):
        return sheet.rows.pop(lines[at])
    sheet.notes.append(f"there is no header. If wrong, use --header {lines[at]}.")
    return [""] * max(map(len, rows[at:]))


def _start(rows: list[list[str]]) -> int:
    """The first row as wide as most are, or the header with unnamed columns just above it."""
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda count: (counts[count] * count, count))
    if width == 1 and len(rows[0]) == 1 and is_value(rows[len(rows) // 2][0]):
        return max(next((at for at, row in enumerate(rows[:40]) if _is_data(row)), 0) - 1, 0)
    for at, row in enumerate(rows[:40]):
        is_remark = row[0].startswith("# ") or (row[0].endswith(":") and len(row) <= 2)
        if len(row) >= width and not is_remark:
            above = rows[at - 1]
            return at - bool(at and _is_data(row) and len(above) > 1 and not _is_data(above))
    return 0


def _footnotes(rows: dict[int, list[str]]) -> list[int]:
    """Lone texts at the end, from the first that a gap or its punctuation sets apart."""
    lone: list[int] = []
    for line in reversed(rows):
        if len(cells := _filled(rows[line])) > 1 or is_value(cells[0]):
            break
        lone.insert(0, line)
    for at, line in enumerate(lone if len(lone) < len(rows) else []):
        if line - 1 not in rows or re.search(r"^[#*]|: ", _filled(rows[line])[0]):
            return lone[at:]
    return []


def _units(rows: dict[int, list[str]]) -> list[int]:
    """A first row of nothing but known units, each above a value."""
    if len(lines := list(rows)) < 2:
        return []
    first, below = rows[lines[0]], rows[lines[1]] + [""] * len(rows[lines[0]])
    pairs = [pair for pair in zip(first, below, strict=False) if pair[0]]
    return lines[:1] * all(_UNITS.fullmatch(a.strip("()")) and is_value(b) for a, b in pairs)


def _frame(sheet: Sheet, names: list[str], notes: list[str]) -> pd.DataFrame:
    long = [line for line, row in sheet.rows.items() if any(row[len(names) :])]
    if sheet.name:  # In a workbook, no delimiter can have split a value.
        names = names + [""] * (max(map(len, sheet.rows.values())) - len(names))
    elif len(long) > len(sheet.rows) / 2:
        raise BadInput(
            f"there are more cells than the header's {len(names)} on {on_lines(long)}. Put quotes "
            "around values that hold the delimiter, or use --delimiter or --header."
        )
    elif long:
        notes.append(
            f"ignored cells past the last column on {on_lines(long)}. "
            "If a value there holds the delimiter without quotes, the figures are off."
        )
    rows = [(row + [""] * len(names))[: len(names)] for row in sheet.rows.values()]
    frame = pd.DataFrame(rows, list(sheet.rows), dtype=object)
    named = {
        at: f"{name} ({names[: at + 1].count(name)})".removesuffix(" (1)")
        for at, name in enumerate(names)
        if name
    }
    frame = frame.loc[:, [at in named or frame[at].any() for at in frame]]
    return frame.rename(columns=lambda at: named.get(at, f"column {at + 1}"))


def _totals(rows: dict[int, list[str]], columns: list[Column]) -> tuple[list[int], list[int]]:
    """Lines that both look like totals and add up, and lines that do only one of the two."""
    numbers = [column.values.astype(float) for column in columns if column.kind == "number"]
    if not numbers:
        return [], []
    lines, cells = list(rows), np.column_stack(numbers)
    last, slack = len(lines) - 1, 1e-12 * np.nansum(abs(cells), axis=0)
    # Row n holds the sums of the first n rows, and then their count.
    steps = np.column_stack([np.nan_to_num(cells), np.ones(len(lines))])
    above = np.vstack([steps[0] * 0, steps.cumsum(axis=0)])
    named = {at for at, row in enumerate(rows.values()) if _TOTAL.search(" ".join(row))}
    suspects = sorted(named | set(np.flatnonzero(columns[0].values.isna()).tolist()))
    if len(suspects) > 5000:  # So many are data, and each costs time.
        suspects = [at for at in suspects if at in (0, last)]

    def rows_summed(at: int, blocks: np.ndarray) -> int:
        """Cents may be off by rounding, and a row that says so may hold averages too."""
        told, room = np.nan_to_num(cells[at]) != 0, np.minimum(0.01, abs(cells[at]) / 1000) + slack
        is_sum = told & (abs(blocks[:, :-1] - cells[at]) <= room)
        is_mean = told & (abs(blocks[:, :-1] / blocks[:, -1:].clip(1) - cells[at]) <= room)
        fits = (is_sum | is_mean).sum(axis=1) > told.sum() / 2
        fits = fits if at in named else is_sum.sum(axis=1) == told.sum()
        return int(blocks[fits & is_sum.any(axis=1), -1].max(initial=0))

    sums, marks, dropped = {}, [above[0]], above[0]
    data = above[-1] - steps[suspects].sum(axis=0)
    for at, end in pairwise([*suspects, len(lines)]):
        here = above[at] - dropped
        # What is above, since the start or an earlier total; or what is below.
        blocks = [*(here - marks[-30:]), here, above[at], above[end] - above[at + 1]]
        if count := rows_summed(at, np.array(blocks if at else [*blocks, data])):
            sums[at], dropped = count, dropped + steps[at]
            marks.append(here)
    # Subtotals come as a pattern. Without one, a sum in the midst of the rows may be chance.
    if len(sums) < 2 or len(sums) <= len(suspects) / 2:
        sure = {0, last} | (named if len(named) == 1 else set())
        sums = {at: count for at, count in sums.items() if count > 1 and at in sure}
    doubts = named | ({last} if rows_summed(last, above[[last]]) > 1 else set())
    return [lines[at] for at in sums], [lines[at] for at in sorted(doubts - set(sums))]
