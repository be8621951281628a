"""Reads a repository's own files. Whoever can commit wrote them, so none is taken on trust."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aidaemon.core import trees
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import AidaemonError
from aidaemon.core.repository import Repository
from aidaemon.core.text import well_formed

# In order of precedence.
OWN_FOLDERS = (".aidaemon", ".jarvis")
COMMON_FOLDERS = (".agents", ".claude")
STANDARDS_FOLDERS = (*(f"{own}/standards" for own in OWN_FOLDERS), "standards")
# Codex's, then Claude Code's.
GUIDANCE_FILES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
NOT_SOURCE = frozenset({"node_modules", "__pycache__", "vendor", "target", "dist", "venv"})

_MAX_BYTES = 1_000_000
_MAX_ENTRIES = 20_000
_DOCUMENTS = (".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc")
# File times tick coarsely, so a file this fresh could change again without its time changing.
_SETTLE_NS = 50_000_000


@dataclass(frozen=True)
class Problem:
    file: str
    text: str

    def __str__(self) -> str:
        return f"{self.file}: {self.text}"


@dataclass
class ProjectReader:
    """One reading of a repository. It collects problems, so that one stops nothing else."""

    root: Path
    # Called on a folder before it is read, so that no change slips by.
    watch: Callable[[str], None]
    # The daemon's own files, which may lie inside it.
    private: tuple[Path, ...] = ()
    problems: list[Problem] = field(default_factory=list)
    # Each path that decides what agents are told, whether or not it exists. Tools can't write it.
    instructions: list[Path] = field(default_factory=list)

    @property
    def _top(self) -> Repository:
        return Repository(self.root, "the project", hidden=self.private)

    def report(self, path: str | Path, text: object) -> None:
        self.problems.append(Problem(well_formed(str(self.root / path)), well_formed(str(text))))

    def inside(self, path: str | Path) -> Path:
        return self._top.inside(str(path))

    def text(self, path: str | Path) -> str:
        return decode_text(self._top.read(str(path), _MAX_BYTES))

    def folder(self, path: str | Path) -> Path | None:
        """Its real path, if it exists. It is watched for either way."""
        try:
            inside = self.inside(path)
        except AidaemonError as error:
            self.report(path, f"{error} Move it into the repository.")
            return None
        for above in (*Path(path).parents, *inside.parents, inside):
            if os.path.isdir(self.root / above):  # noqa: PTH112 (Path's raises for a long name)
                self.watch(str(self.root / above))
        return self.root / inside if os.path.exists(self.root / inside) else None  # noqa: PTH110

    def documents(self, top: Path | None, more_endings: tuple[str, ...] = ()) -> list[Path]:
        files = self.walk(top, _MAX_ENTRIES) if top else ()
        return [path for path in files if path.suffix.lower() in (*_DOCUMENTS, *more_endings)]

    def walk(self, top: Path, most_entries: int) -> Iterator[Path]:
        """The files under it, from the root. Links to folders are not followed."""
        if top.is_file():
            yield top.relative_to(self.root)
        for folder, subfolders, names in trees.walk(top, depth=trees.LISTED_DEPTH):
            subfolders[:] = sorted(n for n in subfolders if n[0] != "." and n not in NOT_SOURCE)
            subfolders[:] = [n for n in subfolders if Path(folder, n) not in self.private]
            if (most_entries := most_entries - len(names) - len(subfolders)) < 0:
                self.report(top, "It holds too many files to read all. Name a narrower folder.")
                return
            for name in subfolders:
                self.watch(f"{folder}/{name}")
            here = Path(folder).relative_to(self.root)
            yield from (here / name for name in sorted(names) if name[0] != ".")


def is_settled(info: os.stat_result) -> bool:
    """Whether another change to the file would show in its times."""
    return abs(time.time_ns() - info.st_ctime_ns) > _SETTLE_NS
