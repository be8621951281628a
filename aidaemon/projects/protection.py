"""Works out which parts of a repository tools must leave alone.

These are the parts that make another program run code, or tell later agents what to do.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.core.repository import Repository
from aidaemon.projects.documents import Documents
from aidaemon.projects.files import COMMON_FOLDERS, OWN_FOLDERS, Reader

# All of .git, since its commondir, its index and its modules can each bring in another config.
PROTECTED = (".git", *OWN_FOLDERS, *COMMON_FOLDERS)

_GIT_PATH = re.compile(r'^\s*(hookspath|path|gitdir)\s*[=:]\s*"?([^"\n;#]+)', re.I | re.M)
_MAX_LINKS = 40
_MAX_ENTRIES = 20_000
# bubblewrap takes only so many arguments.
_MAX_MOUNTS = 1000


def repository(reader: Reader, documents: Documents, hidden: Sequence[Path]) -> Repository:
    root = reader.root
    daemon = (Path(__file__).parents[1], Path(sys.prefix))
    named = [*(root / name for name in PROTECTED), *_git_paths(reader), *daemon]
    named += [*_links_in(root), *(file for file in documents.skills if file.is_symlink())]
    read_only = _inside(root, named)
    folders = [folder for folder, _ in documents.skill_sources]
    # A link can't be held in place, unless the folder that it lies in is read-only.
    links = (link for path in named for link in _links_to(path) if link.is_relative_to(root))
    held = (*read_only, *folders)
    loose = next((link for link in links if not any(map(link.is_relative_to, held))), None)
    weakness = ""
    if loose:
        weakness = f"{loose} is a link, which a command could replace. Put a folder in its place."
    elif root in folders:
        weakness = "Documents anywhere in it can be skills. Move those into a folder of their own."
    elif len(read_only) + len(hidden) > _MAX_MOUNTS:
        weakness = "It has too many scripts to hide. Keep each skill's in its scripts folder."
    return Repository(
        root,
        "the project",
        read_only,
        _inside(root, [*hidden, *reader.private]),
        tuple(folder for folder in folders if folder != root),
        documents.is_skill,
        weakness,
    )


def _inside(root: Path, paths: Iterable[Path]) -> tuple[Path, ...]:
    """The real paths that lie in the project, without those that lie in another of them."""
    real = {Path(os.path.realpath(path)) for path in paths} - {root}
    inside = {path for path in real if path.is_relative_to(root)}
    return tuple(sorted(path for path in inside if inside.isdisjoint(path.parents)))


def _git_paths(reader: Reader) -> Iterator[Path]:
    """What git reads or runs from the working tree: hooks, included configs and submodules."""
    root = reader.root
    for file in (".git", ".git/config", ".gitmodules"):
        with suppress(AidaemonError):
            for key, value in _GIT_PATH.findall(reader.text(file)):
                path = os.path.expanduser(value.strip())  # noqa: PTH111
                if file == ".gitmodules":
                    yield from filter(os.path.lexists, [root / path / ".git"])
                elif key.lower() == "path":
                    yield root / ".git" / path
                else:
                    # The hooks that husky installs call those in the folder above.
                    yield root / path.removesuffix("/_")


def _links_in(root: Path) -> Iterator[Path]:
    """What a link in a protected folder leads to is as good as inside it."""
    parts = ("skills", "workflows", "standards", "project.yaml", "project.yml")
    tops = [root / folder / part for folder in PROTECTED[1:] for part in parts]
    pending = [root / ".git/hooks", root / ".git/config", *tops]
    seen: set[Path] = set()
    while pending and len(seen) < _MAX_ENTRIES:
        path = pending.pop()
        if path.is_symlink():
            yield path
        real = Path(os.path.realpath(path))
        if real not in seen and real != root and real.is_relative_to(root):
            seen.add(real)
            with suppress(OSError), os.scandir(real) as listing:
                pending += [Path(e.path) for e in listing if e.is_symlink() or e.is_dir()]


def _links_to(path: Path, depth: int = 0) -> Iterator[Path]:
    """Each link that is followed on the way to it."""
    real = Path("/")
    for part in path.parts[1:]:
        real = real.parent if part == ".." else real / part
        if os.path.islink(real):  # noqa: PTH114 (Path's raises for a long name)
            yield real
            if depth < _MAX_LINKS and (target := real.parent / real.readlink()) != path:
                yield from _links_to(target, depth + 1)
            real = Path(os.path.realpath(real))
