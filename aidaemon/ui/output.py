"""Data goes to standard output, and questions and remarks to standard error."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated, TypeVar

import typer

from aidaemon.core.confinement import NOT_CONFINED
from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line, printable

T = TypeVar("T")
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


def show_rows(
    rows: Sequence[T],
    as_json: bool,
    if_none: str,
    columns: Sequence[str],
    cells: Callable[[T], Sequence[str]] | None = None,
) -> None:
    """A listing. Without `cells`, the columns are fields of the rows."""
    if as_json:
        show_json(rows)
    elif rows:
        cells = cells or (lambda row: [str(getattr(row, column)) for column in columns])
        show_table([column.upper() for column in columns], [cells(row) for row in rows])
    else:
        remark(if_none)


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def confirm(question: str, yes: bool) -> bool:
    """Whoever gave --yes may have counted on the sandbox, so it answers nothing without one."""
    confined = NOT_CONFINED not in question
    if yes and confined:
        return True
    remark(question)
    if not sys.stdin.isatty():
        fix = "Add --yes, or run" if confined else "--yes can't give this one, so run"
        raise InvalidInput(f"That needs a confirmation. {fix} this on a terminal.")
    return typer.confirm("Go ahead?", err=True)


_LOG_EVERY_SECS = 2


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives an operation its `report`. On a terminal that is one line, redrawn and then wiped."""
    redraw = "\r\x1b[K" if sys.stderr.isatty() else ""
    shown, due_at = "", 0.0

    def report(line: str) -> None:
        nonlocal shown, due_at
        if line != shown and (redraw or time.monotonic() >= due_at):
            shown, due_at = line, time.monotonic() + _LOG_EVERY_SECS
            print(redraw + printable(line), end="" if redraw else "\n", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        print(redraw, end="", file=sys.stderr, flush=True)
