"""The figures for a column, and for its groups."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from columns import Column

STATS: dict[str, Callable[[list[Any]], Any]] = {
    "sum": sum,
    "mean": statistics.mean,
    "median": statistics.median,
    "min": min,
    "max": max,
    "count": len,
}
# The length of an ISO date cut to that step.
PERIODS = {"day": 10, "month": 7, "year": 4}
_LABEL = re.compile(r"(?i:(?:^|[\W_])(?:id|no|nr|zip|code|year|jahr|année)\.?$|^#$)|[a-z]I[dD]$")
_AMOUNT = re.compile(r"(?i)total|revenue|sales|amount|umsatz|betrag|montant|importe|сумма")


@dataclass(frozen=True)
class Groups:
    title: str
    values: dict[str, Decimal]
    # For steps in time, where each one lies.
    positions: list[int] | None = None


def plain(number: Decimal | float) -> str:
    """No exponent and no thousands separator, so that it can't be misread in any language."""
    exact = Decimal(str(number))
    return f"{exact:.{max(4, 3 - exact.adjusted())}f}".rstrip("0").rstrip(".")


def short(text: str, limit: int = 40) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def label(column: Column) -> str:
    return short(column.name) + (f" ({column.unit})" if column.unit else "")


def describe(column: Column) -> str:
    values = column.present
    parts = [f"count {len(values)}", f"missing {len(column.values) - len(values)}"]
    if column.kind == "number":
        parts += [f"{name} {plain(of(values))}" for name, of in STATS.items() if name != "count"]
    elif column.kind == "date":
        parts.append(f"from {min(values)} to {max(values)}")
    elif counts := Counter(values):
        top = ", ".join(f"{short(text)} ({count})" for text, count in counts.most_common(5))
        parts.append(f"distinct {len(counts)}, top: {top}")
    return f"{label(column)} [{column.kind}]: {', '.join(parts)}"


def main_measure(columns: list[Column]) -> Column | None:
    """The column most likely to be of interest. Results tend to stand on the right."""
    numbers = [c for c in reversed(columns) if c.kind == "number" and not _LABEL.search(c.name)]
    return max(numbers, key=lambda c: (bool(_AMOUNT.search(c.name)), c.unit != "%"), default=None)


def main_grouping(columns: list[Column], measured: bool) -> Column | None:
    def rank(column: Column) -> int:
        distinct, count = len(set(column.present)), len(column.present)
        if distinct < 2 or (column.kind == "number" and column.name.lower() != "year"):
            return 0
        if column.kind == "text" and distinct <= min(15, count - 1):
            return 3
        return 2 if column.kind != "text" else int(distinct <= 30 or not measured)

    best = max(columns, key=rank)
    return best if rank(best) else None


def group(measure: Column | None, by: Column, stat: str | None, per: str | None) -> Groups:
    if by.kind == "date" and not per:
        days = (max(by.present) - min(by.present)).days
        per = "day" if days <= 62 else "month" if days <= 5 * 366 else "year"
    found = defaultdict(list)
    for key, value in zip(by.values, measure.values if measure else by.values, strict=True):
        if value is not None or not measure:
            found[str(key)[: PERIODS[per]] if per and isinstance(key, date) else key].append(value)
    stat = (stat or ("mean" if measure.unit == "%" else "sum")) if measure else "count"
    values = {key: Decimal(STATS[stat](members)) for key, members in found.items()}
    keys = [key for key in values if key is not None]
    keys.sort(key=(lambda key: -values[key]) if by.kind == "text" else None)
    named = {plain(key) if isinstance(key, Decimal) else str(key): values[key] for key in keys}
    if None in values:
        named["(missing)"] = values[None]
    what = f"{stat.capitalize()} of {label(measure)}" if measure else "Rows"
    if by.kind != "date":
        return Groups(f"{what} by {short(by.name)}", named)
    starts = [date.fromisoformat(f"{key}-01-01"[:10]).toordinal() for key in keys]
    return Groups(f"{what} by {per} of {short(by.name)}", named, starts)
