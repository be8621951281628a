"""Adds a folder to a tar file, even one that a hostile program is changing meanwhile."""

import os
import stat
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

# What is deeper could not be made again by its path.
_MAX_DEPTH, _MAX_PATH_BYTES = 100, 3000
_CHUNK = 2**20
_SPARSE_FROM = 100 * _CHUNK
_ATTEMPTS = 3
# Without O_NONBLOCK, a file that has just become a named pipe would hang the open.
_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


@dataclass(frozen=True)
class Tree:
    name: str
    root: Path
    skips: Callable[[Path], bool]
    # Told of each entry that can't be copied whole. It may raise, to give up.
    missed: Callable[[Path, OSError], None]


@dataclass(frozen=True)
class Packer:
    """Each name is opened from its folder's descriptor, so no link is ever followed."""

    tar: tarfile.TarFile
    tree: Tree
    scratch: Path

    def pack(self) -> None:
        try:
            folder = os.open(self.tree.root, _FLAGS | os.O_DIRECTORY)
        except FileNotFoundError:
            header = tarfile.TarInfo(self.tree.name)
            header.type, header.mode = tarfile.DIRTYPE, 0o700
            self.tar.addfile(header)
        else:
            self._folder(folder, PurePosixPath())

    def _folder(self, folder: int, path: PurePosixPath) -> None:
        """Closes the descriptor."""
        try:
            self.tar.addfile(self._header(path, os.fstat(folder), tarfile.DIRTYPE))
            for name in sorted(os.listdir(folder)):
                if not self.tree.skips(self.tree.root / path / name):
                    self._entry(folder, path / name)
        finally:
            os.close(folder)

    def _entry(self, folder: int, path: PurePosixPath) -> None:
        # Only faults in reading are caught here. One in writing must end the backup.
        try:
            info = os.stat(path.name, dir_fd=folder, follow_symlinks=False)
            if len(path.parts) > _MAX_DEPTH or len(os.fsencode(path)) > _MAX_PATH_BYTES:
                raise OSError("it lies too deep")
            if stat.S_ISLNK(info.st_mode):
                link = os.readlink(path.name, dir_fd=folder)
            elif stat.S_ISDIR(info.st_mode) or stat.S_ISREG(info.st_mode):
                opened = os.open(path.name, _FLAGS, dir_fd=folder)
            else:
                return
        except FileNotFoundError:
            return
        except OSError as error:
            self.tree.missed(self.tree.root / path, error)
            return
        if stat.S_ISLNK(info.st_mode):
            header = self._header(path, info, tarfile.SYMTYPE)
            header.linkname = link
            self.tar.addfile(header)
        elif stat.S_ISDIR(os.fstat(opened).st_mode):
            self._folder(opened, path)
        else:
            try:
                self._file(opened, path)
            finally:
                os.close(opened)

    def _file(self, file: int, path: PurePosixPath) -> None:
        """By way of a copy, since a header states the size and the file may yet shrink."""
        info, shown = os.fstat(file), self.tree.root / path
        if not stat.S_ISREG(info.st_mode):
            return
        if info.st_size > max(_SPARSE_FROM, 100 * 512 * info.st_blocks):
            self.tree.missed(shown, OSError("it is large, and nearly all holes"))
            return
        with tempfile.SpooledTemporaryFile(8 * _CHUNK, dir=str(self.scratch)) as copy:
            size = info.st_size
            for _ in range(_ATTEMPTS):
                copy.seek(0)
                while data := os.pread(file, min(_CHUNK, size - copy.tell()), copy.tell()):
                    copy.write(data)
                before, info = info, os.fstat(file)
                if (before.st_size, before.st_mtime_ns) == (info.st_size, info.st_mtime_ns):
                    break
                size = min(info.st_size, size + _SPARSE_FROM)
            else:
                self.tree.missed(shown, OSError("it kept changing, so its copy may be torn"))
            header = self._header(path, info, tarfile.REGTYPE)
            header.size = copy.tell()
            copy.seek(0)
            self.tar.addfile(header, copy)

    def _header(self, path: PurePosixPath, info: os.stat_result, kind: bytes) -> tarfile.TarInfo:
        header = tarfile.TarInfo(str(self.tree.name / path))
        header.type, header.mode, header.mtime = kind, info.st_mode & 0o777, int(info.st_mtime)
        return header
