"""Which of a project's files a request is about."""

import os
import re
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from aidaemon.core import trees
from aidaemon.skills.project.files import NOT_SOURCE

MAX_PATHS = 100

_WORD = re.compile(r"[\w./\\@+\[\]-]+")
_FILE_NAME = re.compile(r"[\w.+-]+\w\.[A-Za-z]\w{0,7}")
_READ_CHARS = 20_000
_MOST_NAMESAKES = 3
_MOST_FILES = 1_000_000
_TRUST_SECS = 60


class Paths:
    """Only a file mentioned without its full path needs the repository's list of files."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._folders_by_name: dict[str, list[str]] | None = None
        self._listed_at = 0.0

    def given(self, paths: Iterable[str]) -> list[str]:
        """From the root. They need not exist, but those outside the project are dropped."""
        plain = (os.path.normpath(path.replace("\\", "/")) for path in paths if path.strip())
        relative = (path.removeprefix(f"{self._root}/") for path in plain)
        return [path for path in relative if path.split("/")[0] not in ("", ".", "..")]

    def existing(self, text: str) -> list[str]:
        return list(filter(self._exists, self._candidates(text)))

    def mentioned(self, text: str) -> list[str]:
        """It may read the disk for a while, so call it in a thread."""
        found = []
        for path in self._candidates(text):
            if self._exists(path):
                found.append(path)
            elif _FILE_NAME.fullmatch(path.rpartition("/")[2]):
                # One that is nowhere may be about to be made.
                found += self._ending_in(path) or [path]
        return found

    def _candidates(self, text: str) -> list[str]:
        words = (word.rstrip(".").lstrip("@") for word in _WORD.findall(text[:_READ_CHARS]))
        words = (word.strip("[]") if word.endswith("]") else word for word in words)
        pathlike = (word for word in words if re.search(r"[./\\]", word))
        return self.given(dict.fromkeys(pathlike))[:MAX_PATHS]

    def _exists(self, path: str) -> bool:
        return os.path.lexists(f"{self._root}/{path}")

    def _ending_in(self, path: str) -> list[str]:
        if self._folders_by_name is None:
            self._list()
        elif time.monotonic() - self._listed_at > _TRUST_SECS:
            # The old list serves meanwhile, so that only the very first request waits.
            self._listed_at = time.monotonic()
            threading.Thread(target=self._list, daemon=True).start()
        name = path.rpartition("/")[2]
        whole = (f"{folder}/{name}" for folder in (self._folders_by_name or {}).get(name, ()))
        found = [file[1:] for file in whole if file.endswith(f"/{path}")]
        # A name as common as index.ts points to no file in particular.
        return found if len(found) <= _MOST_NAMESAKES else []

    def _list(self) -> None:
        by_name: dict[str, list[str]] = {}
        room = _MOST_FILES
        for folder, subfolders, names in trees.walk(self._root, depth=trees.LISTED_DEPTH):
            subfolders[:] = sorted(n for n in subfolders if n[0] != "." and n not in NOT_SOURCE)
            relative = folder.removeprefix(self._root)
            for name in names:
                by_name.setdefault(name, []).append(relative)
            if (room := room - len(names)) < 0:
                break
        self._folders_by_name, self._listed_at = by_name, time.monotonic()
