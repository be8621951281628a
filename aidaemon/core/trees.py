"""Walks, measures and removes folders of any depth. The standard library's ways recurse."""

# The warden imports this, and pathlib and contextlib are too slow for it.
# ruff: noqa: PTH100, PTH114, PTH118, PTH208, SIM105

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# The least that a file counts for, since an empty one uses up the disk too.
BLOCK = 4096
# No path names more than the first. Each level costs more than the last, so listings stop early.
ANY_DEPTH, LISTED_DEPTH = 2048, 100

_FOLDER = os.O_RDONLY | os.O_DIRECTORY


def walk(
    top: "str | os.PathLike[str]", followlinks: bool = False, depth: int = ANY_DEPTH
) -> "Iterator[tuple[str, list[str], list[str]]]":
    """As `os.walk`, to that many folders below the top."""
    waiting = [(os.fspath(top), 0)]
    while waiting:
        folder, level = waiting.pop()
        if step := next(os.walk(folder), None):
            yield step
            below = (os.path.join(folder, name) for name in reversed(step[1]) if level < depth)
            waiting += ((p, level + 1) for p in below if followlinks or not os.path.islink(p))


def size(top: "str | os.PathLike[str]") -> int:
    """What it takes of the disk."""
    total, linked = 0, set()
    for _, _, info in _entries(top, 0o500):
        total += BLOCK if info.st_ino in linked else max(BLOCK, 512 * info.st_blocks)
        if info.st_nlink > 1:
            linked.add(info.st_ino)
    return total


def remove(top: "str | os.PathLike[str]") -> None:
    """All of it that can be removed."""
    for folder, name, info in _entries(top, 0o700):
        try:
            (os.rmdir if stat.S_ISDIR(info.st_mode) else os.unlink)(name, dir_fd=folder)
        except OSError:
            pass


def _entries(
    top: "str | os.PathLike[str]", rights: int
) -> "Iterator[tuple[int, str, os.stat_result]]":
    """Each with its folder's descriptor, and a folder after what it holds.

    A running job can't lead this out by a link or a move, nor hide files by locking a folder.
    """
    parent, name = os.path.split(os.path.abspath(top))
    try:
        here = os.open(parent, _FOLDER)
    except OSError:
        return
    names = [name]
    trail: list[tuple[os.stat_result, list[str], str, os.stat_result]] = []
    try:
        while names or trail:
            if names:
                name = names.pop()
                try:
                    info = os.lstat(name, dir_fd=here)
                    deeper = _enter(here, name, info, rights)
                except (OSError, ValueError, NotImplementedError):
                    continue  # It is gone, or has become a link.
                if deeper is not None:
                    trail.append((os.fstat(here), names, name, info))
                    os.close(here)
                    here = deeper
                    names = os.listdir(here)
                    continue
            else:
                above, names, name, info = trail.pop()
                here, left = os.open("..", _FOLDER, dir_fd=here), here
                os.close(left)
                if not os.path.samestat(above, os.fstat(here)):
                    return
            yield here, name, info
    except OSError:
        return
    finally:
        os.close(here)


def _enter(folder: int, name: str, info: os.stat_result, rights: int) -> int | None:
    if not stat.S_ISDIR(info.st_mode):
        return None
    if info.st_mode & rights != rights:
        os.chmod(name, info.st_mode | rights, dir_fd=folder, follow_symlinks=False)
    return os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
