"""A project's folder, of which tools must not change some parts and must not see others."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from aidaemon.core.errors import Forbidden
from aidaemon.core.folder import Folder

# The variable that leads from a project to the conversation's own folder, where attachments are.
FILES_DIR = "FILES_DIR"
UNGUARDED = "It could change the project's git hooks, skills and settings, and see its scripts."


@dataclass(frozen=True)
class Repository(Folder):
    """All paths are absolute, with links followed. A read-only one need not exist."""

    read_only: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    # Folders in which a document becomes a skill by its name. File tools go by the name; a
    # sandbox can't, and keeps the whole folder read-only.
    skill_documents: tuple[Path, ...] = ()
    is_skill_document: Callable[[Path], bool] = lambda path: False
    # Why no sandbox can keep all this, and the fix. Empty if one can.
    weakness: str = ""
    # The links on the way to what is read-only, and the weakness where they can't be held.
    links: tuple[Path, ...] = ()
    link_weakness: str = ""
    # Each working tree that has something hidden in it, with git's index of it.
    indexes: tuple[tuple[Path, Path], ...] = ()
    # If it is a linked worktree: git's data, in the repository that it belongs to.
    git_elsewhere: tuple[Path, ...] = ()

    def inside(self, path: str) -> Path:
        inside = super().inside(path)
        if _under(self.root / inside, self.hidden):
            raise Forbidden(f"{inside} is not shown: it is private, or a script that is off.")
        return inside

    def entries(self, folder: Path) -> Iterator[os.DirEntry[str]]:
        with os.scandir(self.root / folder) as listing:
            for entry in sorted(listing, key=lambda entry: entry.name):
                if entry.name != ".git" and not _under(Path(entry.path), self.hidden):
                    yield entry

    def _check_writable(self, path: Path) -> None:
        whole = self.root / path
        if ".git" in _parts(path) or _under(whole, self.read_only) or self.is_skill_document(whole):
            raise Forbidden(
                f"{path} is read-only to tools, as are all of a project's git data, skills, "
                "instructions and settings. Tell the user what to change there."
            )


def _parts(path: Path) -> list[str]:
    # Some file systems take .GIT for .git.
    return str(path).casefold().split("/")


def _under(path: Path, folders: Iterable[Path]) -> bool:
    parts = _parts(path)
    return any(parts[: len(other)] == other for other in map(_parts, folders))
