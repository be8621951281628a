"""A folder that no path can lead out of, by `..` or by a link."""

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from aidaemon.core import trees
from aidaemon.core.errors import Forbidden, InvalidInput, NotFound, StorageError, TooLarge
from aidaemon.core.files import opened, replace_in
from aidaemon.core.reserve import spare
from aidaemon.core.text import one_line

# Without O_NONBLOCK, a named pipe would hang the open.
_CAREFULLY = os.O_NOFOLLOW | os.O_NONBLOCK


@dataclass(frozen=True)
class Folder:
    root: Path
    # What to call it in an error: "the workspace".
    title: str

    def inside(self, path: str) -> Path:
        """The path from the root, with links followed."""
        root = Path(os.path.realpath(self.root))
        try:
            target = Path(os.path.realpath(root / path.replace("\0", "")))
        except RecursionError:
            raise InvalidInput(f"{one_line(path, 200)} leads through too many links.") from None
        if not target.is_relative_to(root):
            raise Forbidden(f"{one_line(path, 200)} is outside {self.title}.")
        return target.relative_to(root)

    def read(self, path: str, max_bytes: int) -> bytes:
        with self.open(path) as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise TooLarge(f"{path} is over the limit of {max_bytes / 1e6:g} MB.")
        return data

    def write(self, path: str, data: bytes) -> None:
        """All of it or nothing, and not into the disk's reserve."""
        inside = self.inside(path)
        self._check_writable(inside)
        with self._explained(path), self._parent(inside, make=True) as folder:
            size = 0
            with suppress(FileNotFoundError), _regular(folder, inside, os.O_WRONLY) as old:
                size = os.fstat(old).st_size
            if len(data) > max(size, spare(folder)):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            replace_in(folder, inside.name, data)

    @contextmanager
    def open(self, path: str) -> Iterator[io.BufferedIOBase]:
        inside = self.inside(path)
        with (
            self._explained(path),
            self._parent(inside, make=False) as folder,
            _regular(folder, inside, os.O_RDONLY) as descriptor,
            os.fdopen(descriptor, "rb", closefd=False) as file,
        ):
            yield file

    def files(
        self, skipped: tuple[str, ...] = (".",), depth: int = trees.ANY_DEPTH
    ) -> Iterator[tuple[str, os.stat_result]]:
        """Files and links, in order, without the names that start like one of `skipped`."""
        for folder, subfolders, names in trees.walk(self.root, depth=depth):
            # Path.is_symlink raises for a path that is too long.
            links = [n for n in subfolders if os.path.islink(f"{folder}/{n}")]  # noqa: PTH114
            subfolders[:] = sorted(name for name in subfolders if not name.startswith(skipped))
            for name in sorted([*names, *links]):
                if not name.startswith(skipped):
                    path = Path(folder, name)
                    with suppress(OSError):
                        yield str(path.relative_to(self.root)), path.lstat()

    def link(self, path: Path, target: Path) -> None:
        """Unless something is in the way."""
        with suppress(OSError), self._parent(path, make=True) as folder:
            os.symlink(target, path.name, dir_fd=folder)

    def _check_writable(self, path: Path) -> None:
        """For a kind of folder that has read-only parts."""

    @contextmanager
    def _explained(self, path: str) -> Iterator[None]:
        shown = one_line(path, 200)
        try:
            yield
        except FileNotFoundError:
            raise NotFound(f"There is no file {shown} in {self.title}.") from None
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise StorageError(
                    f"The disk has no room for {shown}, so it was not written. Delete some files: "
                    "`/disk` and `aidaemon disk` show what takes the space."
                ) from None
            raise InvalidInput(f"{shown} can't be used: {error.strerror}.") from None

    @contextmanager
    def _parent(self, path: Path, make: bool) -> Iterator[int]:
        """One step at a time and through no link, so that a link made just now can't mislead."""
        if make:
            self.root.mkdir(parents=True, exist_ok=True)
        folder = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in path.parts[:-1]:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                deeper = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(folder)
                folder = deeper
            yield folder
        finally:
            os.close(folder)


@contextmanager
def _regular(folder: int, path: Path, flags: int) -> Iterator[int]:
    with opened(path.name or ".", flags | _CAREFULLY, folder) as descriptor:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise InvalidInput(f"{one_line(str(path), 200)} is not a regular file.")
        yield descriptor
