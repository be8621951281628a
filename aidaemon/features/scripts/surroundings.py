"""Tells whether a command would find the same files as before, of those that may steer it."""

import hashlib
import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_MAX_ENTRIES = 20_000
# No list could name all that programs read unasked, so this one names what they don't.
_DOCUMENT = re.compile(
    r"(?!requirements|constraints|cmakelists|conanfile|test|agents|claude|gemini|skill).*\."
    r"(txt|md|log|[ct]sv|html?|ics|pdf|rtf|epub|docx?|xlsx?|pptx?|od[tsp]|zip"
    r"|jpe?g|png|gif|webp|heic|svg|mp[34]|m4a|og[ga]|opus|wav|mov|webm)",
    re.IGNORECASE,
)
_OUTPUT_OR_URL = re.compile(r"\s(-[oO]\s+|--output(-document)?[\s=]+)[^\s-]\S*|\bhttps?://[^\s,]*")
_ALL_FILES = re.compile(r"[*?]|[\s=](\.\.?|~)/?(\s|$)")


def state_of(folders: Sequence[Path], command: str) -> str:
    """It changes with any write, since a job can't set a ctime. Empty if it can't be told."""
    inputs = _OUTPUT_OR_URL.sub("", re.sub("['\"]", "", command))
    everything = bool(_ALL_FILES.search(inputs))
    pending = [(folder, everything) for folder in folders if os.path.lexists(folder)]
    found, count = [], 0
    try:
        while pending:
            path, counts = pending.pop()
            if path in folders:
                info, counts = path.stat(), counts or f"/{path.name}" in inputs
            else:
                info, counts = path.lstat(), counts or path.name in inputs or path.name[0] == "."
            if stat.S_ISDIR(info.st_mode):
                # Not the folder itself: the sandbox's stand-ins come and go.
                for entry in path.iterdir():
                    if (count := count + 1) > _MAX_ENTRIES:
                        return ""
                    pending.append((entry, counts))
            elif counts or info.st_mode & 0o111 or not _DOCUMENT.fullmatch(path.name):
                found.append((str(path), info.st_ctime_ns))
    except OSError:
        return ""
    return hashlib.sha256(ascii(sorted(found)).encode()).hexdigest()


class Writers:
    """Knows whether what changed in some folders can only have been one job's doing."""

    def __init__(self) -> None:
        self._started: Counter[Path] = Counter()
        self._ended: Counter[Path] = Counter()

    @contextmanager
    def among(self, folders: Sequence[Path]) -> Iterator[Callable[[], bool]]:
        """Gives a test of whether it has been alone in them so far."""
        ended = {folder: self._ended[folder] for folder in folders}
        self._started.update(ended.keys())
        try:
            yield lambda: all(self._started[at] == count + 1 for at, count in ended.items())
        finally:
            self._ended.update(ended.keys())
