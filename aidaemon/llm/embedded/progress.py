"""Shows on stderr what the child does before it is ready."""

import logging
import sys
from typing import TYPE_CHECKING

from aidaemon.core.journal import tell
from aidaemon.llm.embedded.protocol import Downloading

if TYPE_CHECKING:
    from rich.progress import Progress

_PERCENT_PER_LINE = 10


class ProgressDisplay:
    """A bar on a terminal; elsewhere, a few plain lines that suit a log."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._last_line: tuple[str, int] | None = None

    def show(self, message: str | Downloading) -> None:
        if isinstance(message, str):
            self.close()
            tell(logging.INFO, message)
        elif sys.stderr.isatty():
            self._move_bar(message)
        else:
            self._print_line(message)

    def _print_line(self, download: Downloading) -> None:
        percent = 100 * download.done_bytes // download.total_bytes
        line = (download.name, percent // _PERCENT_PER_LINE)
        if line != self._last_line:
            self._last_line = line
            size = f"{download.total_bytes / 1e6:,.0f} MB"
            tell(logging.INFO, f"Downloading {download.name}: {percent}% of {size}")

    def _move_bar(self, download: Downloading) -> None:
        if not self._bar:
            # Imported late: only the very first start shows a bar.
            from rich.console import Console
            from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

            columns = ("{task.description}", BarColumn(12), DownloadColumn(), TimeRemainingColumn())
            # Redirected, piped output would end up on stderr.
            self._bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
            self._bar.add_task("Downloading", total=None)
            self._bar.start()
        self._bar.update(
            self._bar.task_ids[0],
            description=f"Downloading {download.name}",
            completed=download.done_bytes,
            total=download.total_bytes,
        )

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
