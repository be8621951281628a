"""Works out which parts of a repository tools must leave alone.

These are the parts that make another program run code, or tell later agents what to do.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from aidaemon.core.repository import Repository
from aidaemon.skills.project.files import (
    COMMON_FOLDERS,
    GUIDANCE_FILES,
    OWN_FOLDERS,
    STANDARDS_FOLDERS,
)
from aidaemon.skills.project.project import Project

# All of .git, since its commondir, its index and its modules can each bring in another config.
PROTECTED = (".git", *OWN_FOLDERS, *COMMON_FOLDERS)

_GIT_PATH = re.compile(
    r'^[ \t]*(?:\[.*\][ \t]*)?(hookspath|path|gitdir)[ \t]*[=:][ \t]*"?([^"\n;#]+)', re.I | re.M
)
_MAX_CONFIGS = 50
_MAX_CONFIG_BYTES = 1_000_000
_MAX_LINKS = 40
_MAX_ENTRIES = 20_000
# bubblewrap takes only so many arguments.
_MAX_MOUNTS = 1000


def repository(
    root: Path, project: Project, hidden: Sequence[Path], private: Sequence[Path], standards: bool
) -> Repository:
    """`standards` tells whether any skill requires one."""
    daemon = (Path(__file__).parents[2], Path(sys.prefix))
    git = list(_git_paths(root))
    named = [*(root / name for name in PROTECTED), *git, *daemon, *project.instructions]
    named += [*_links_in(root, git), *filter(Path.is_symlink, project.skill_documents)]
    # A stand-in for it is in plain sight of build tools, so there is none without need.
    if standards:
        named += [root / name for name in STANDARDS_FOLDERS]
    # These may lose to another file here, and yet be read by other assistants.
    guidance = [root / name for name in GUIDANCE_FILES]
    read_only = _inside(root, [*named, *guidance])
    folders = [folder for folder, _ in project.skill_sources]
    held = (*read_only, *folders)
    loose, masked = _loose(root, named, held), _inside(root, [*hidden, *private])
    weakness = ""
    if root in folders:
        weakness = "Documents anywhere in it can be skills. Move those into a folder of their own."
    elif len(read_only) + len(hidden) > _MAX_MOUNTS:
        weakness = "It has too many scripts to hide. Keep each skill's in its scripts folder."
    return Repository(
        root,
        "the project",
        read_only,
        masked,
        tuple(folder for folder in folders if folder != root),
        project.is_skill,
        weakness,
        (*loose, *_loose(root, guidance, (*held, *loose))),
        _link_weakness(loose[0]) if loose else "",
        tuple(_indexes(root, masked)),
        _git_elsewhere(root),
    )


def _loose(root: Path, paths: Iterable[Path], held: Sequence[Path]) -> list[Path]:
    """The links on the way to them that lie in no read-only folder."""
    links = {link for path in paths for link in _links_to(path) if link.is_relative_to(root)}
    return sorted(link for link in links if not any(map(link.is_relative_to, held)))


def _indexes(root: Path, hidden: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
    """The repository's own, and those of submodules."""
    own = (root / ".git", *_git_elsewhere(root))
    for top in sorted({at for path in hidden for at in path.parents if at.is_relative_to(root)}):
        index = Path(os.path.realpath(_git_folder(top) / "index"))
        if any(map(index.is_relative_to, own)) and os.path.isfile(index):  # noqa: PTH113
            yield top, index


def _git_elsewhere(root: Path) -> tuple[Path, ...]:
    """A .git file can name any folder, so that folder must name this worktree in turn."""
    own = Path(os.path.realpath(_git_folder(root)))
    back, common = (
        Path(os.path.realpath(own / _text(own / name).strip())) for name in ("gitdir", "commondir")
    )
    return (common,) if back == root / ".git" and own.parent == common / "worktrees" else ()


def _git_folder(top: Path) -> Path:
    return next((top / path for _, path in _paths_named(top / ".git")), top / ".git")


def _link_weakness(link: Path) -> str:
    other = f"a file that says @{link.readlink()}" if link.suffix == ".md" else "a folder"
    return f"{link} is a link, which this system can't hold in place. Put {other} there."


def _inside(root: Path, paths: Iterable[Path]) -> tuple[Path, ...]:
    """The real paths that lie in the project, without those that lie in another of them."""
    real = {Path(os.path.realpath(path)) for path in paths} - {root}
    inside = {path for path in real if path.is_relative_to(root)}
    return tuple(sorted(path for path in inside if inside.isdisjoint(path.parents)))


def _git_paths(root: Path) -> Iterator[Path]:
    """What git reads or runs from the working tree: hooks, included configs and submodules."""
    for _, path in _paths_named(root / ".gitmodules"):
        yield from filter(os.path.lexists, [root / path / ".git"])
    # The project may be a folder of a larger repository, or a worktree of one elsewhere.
    top = next((at for at in (root, *root.parents) if os.path.lexists(at / ".git")), root)
    own = _git_folder(top)
    common = own / _text(own / "commondir").strip()
    yield from (own, common, common / "hooks")
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (Path's raises with no home)
    users = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    configs = [
        common / "config",
        own / "config.worktree",
        home / ".gitconfig",
        users / "git/config",
    ]
    for config in islice(configs, _MAX_CONFIGS):
        for key, path in _paths_named(config):
            if key == "hookspath":
                # The hooks that husky installs call those in the folder above.
                yield top / path.removesuffix("/_")
            elif key == "path" and (included := config.parent / path) not in configs:
                configs.append(included)
                yield included


def _paths_named(config: Path) -> list[tuple[str, str]]:
    found = _GIT_PATH.findall(_text(config))
    return [(key.lower(), os.path.expanduser(value.strip())) for key, value in found]  # noqa: PTH111


def _text(file: Path) -> str:
    """Git's files may lie outside the project. Only paths are taken from them."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return os.fsdecode(stream.read(_MAX_CONFIG_BYTES).replace(b"\0", b""))
    return ""


def _links_in(root: Path, git: Sequence[Path]) -> Iterator[Path]:
    """What a link in a protected folder leads to is as good as inside it."""
    parts = ("skills", "workflows", "standards", "project.yaml", "project.yml")
    tops = [root / folder / part for folder in PROTECTED[1:] for part in parts]
    pending = [root / ".git/hooks", root / ".git/config", root / "standards", *tops]
    # Not through all of .git, which is large.
    pending += [path for path in git if not os.path.lexists(path / "HEAD")]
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
