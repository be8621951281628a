"""Data goes to standard output, and questions and remarks to standard error."""

import json
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer

from aidaemon.core.controls import printable
from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes to any confirmation.")]


def show(text: str) -> None:
    print(printable(text) if sys.stdout.isatty() else text)


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=not sys.stdout.isatty(), default=asdict))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """On a terminal, the last column is cut to the width that is left."""
    widths = [max(len(row[n]) for row in (headings, *rows)) for n in range(len(headings) - 1)]
    left = shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths)
    limit = max(left, 30) if sys.stdout.isatty() else None
    lines = (
        "  ".join([*map(str.ljust, row, widths), one_line(row[-1], limit)])
        for row in (headings, *rows)
    )
    show("\n".join(lines))


def show_records(columns: Sequence[str], records: Sequence[Any]) -> None:
    """A table of those fields, headed by their names."""
    rows = [
        [
            str(record[column] if isinstance(record, dict) else getattr(record, column))
            for column in columns
        ]
        for record in records
    ]
    show_table([column.upper() for column in columns], rows)


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def confirm(question: str, yes: bool) -> bool:
    if yes:
        return True
    remark(question)
    if not sys.stdin.isatty():
        raise InvalidInput("That needs a confirmation. Add --yes, or run this on a terminal.")
    return typer.confirm("Go ahead?", err=True)
