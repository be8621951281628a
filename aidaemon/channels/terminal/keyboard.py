"""Reads one message at a time: from a prompt with history, or from a pipe."""

import asyncio
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory
from prompt_toolkit.patch_stdout import patch_stdout

from aidaemon.core.secrets import Redactor


class _History(FileHistory):
    def __init__(self, file: Path, redactor: Redactor) -> None:
        file.touch(0o600)
        super().__init__(file)
        self._redactor = redactor

    def store_string(self, string: str) -> None:
        super().store_string(self._redactor.anything(string))


class Keyboard:
    def __init__(self, history_file: Path, redactor: Redactor) -> None:
        self.is_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        self._prompt: PromptSession[str] | None = None
        if self.is_terminal:
            self._prompt = PromptSession(history=_History(history_file, redactor))

    async def read(self) -> str | None:
        """None at the end of the input."""
        if self._prompt is None:
            return await _piped_line() or None
        with patch_stdout(raw=True):
            try:
                return await self._prompt.prompt_async("> ")
            except KeyboardInterrupt:
                return "" if self._prompt.default_buffer.text else None
            except EOFError:
                return None


async def _piped_line() -> str:
    """On a thread that exit doesn't wait for, and unbuffered so that it holds no lock then."""
    line: Future[bytes] = Future()
    line.set_running_or_notify_cancel()
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:  # noqa: ASYNC230
        threading.Thread(target=lambda: line.set_result(pipe.readline()), daemon=True).start()
        return (await asyncio.wrap_future(line)).decode("utf-8-sig", "replace")
