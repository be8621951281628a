"""A folder that no path can lead out of, by `..` or by a link."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

from aidaemon.core.errors import Forbidden, InvalidInput, NotFound, TooLarge
from aidaemon.core.text import one_line

_FLAGS = {"rb": os.O_RDONLY, "wb": os.O_WRONLY | os.O_CREAT | os.O_TRUNC}


@dataclass(frozen=True)
class Folder:
    root: Path
    # What to call it in an error: "the workspace".
    title: str

    def inside(self, path: str) -> Path:
        """The path from the root, with links followed."""
        root = Path(os.path.realpath(self.root))
        target = Path(os.path.realpath(root / path.replace("\0", "")))
        if not target.is_relative_to(root):
            raise Forbidden(f"{one_line(path, 200)} is outside {self.title}.")
        return target.relative_to(root)

    def read(self, path: str, max_bytes: int) -> bytes:
        with self.open(path, "rb") as file:
            data = file.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise TooLarge(f"{path} is over the limit of {max_bytes / 1e6:g} MB.")
        return data

    def write(self, path: str, data: bytes) -> None:
        with self.open(path, "wb") as file:
            file.write(data)

    @contextmanager
    def open(self, path: str, mode: Literal["rb", "wb"]) -> Iterator[io.BufferedIOBase]:
        shown = one_line(path, 200)
        try:
            descriptor = self._descriptor(self.inside(path), mode)
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                os.close(descriptor)
                raise InvalidInput(f"{shown} is not a regular file.")
            with open(descriptor, mode) as file:  # noqa: PTH123
                yield cast(io.BufferedIOBase, file)
        except FileNotFoundError:
            raise NotFound(f"There is no file {shown} in {self.title}.") from None
        except OSError as error:
            raise InvalidInput(f"{shown} can't be used: {error.strerror}.") from None

    def files(self, skipped: tuple[str, ...] = (".",)) -> Iterator[tuple[str, os.stat_result]]:
        """Files and links, in order, without the names that start like one of `skipped`."""
        for folder, subfolders, names in os.walk(self.root):
            links = [name for name in subfolders if Path(folder, name).is_symlink()]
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

    def _descriptor(self, path: Path, mode: Literal["rb", "wb"]) -> int:
        with self._parent(path, make=mode == "wb") as folder:
            # Without O_NONBLOCK, a named pipe would hang the open.
            flags = _FLAGS[mode] | os.O_NOFOLLOW | os.O_NONBLOCK
            return os.open(path.name or ".", flags, 0o644, dir_fd=folder)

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
