"""Works out which files a job sees."""

import os
import re
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from aidaemon.core.errors import Forbidden

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/nix/store", "/home/linuxbrew/.linuxbrew"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/mime.types"),
    *("/etc/passwd", "/etc/group", "/etc/nsswitch.conf"),
    *("/etc/localtime", "/etc/os-release", "/etc/matplotlibrc", "/etc/ssl/openssl.cnf"),
    # npm reads the public certificates even when it is offline.
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ca-certificates", "/etc/crypto-policies"),
    *("/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem"),
    *("/etc/services", "/etc/protocols"),
    # pip reads which system this is.
    *("/etc/debian_version", "/etc/lsb-release", "/etc/redhat-release", "/etc/arch-release"),
    # Programs that skills often call, and that don't start without their settings.
    *("/etc/libreoffice", "/var/lib/libreoffice", "/etc/texmf", "/var/lib/texmf"),
    *("/etc/ImageMagick-6", "/etc/ImageMagick-7", "/etc/chromium.d", "/var/cache/fontconfig"),
    *map(str, Path("/etc").glob("java*")),
)
MAX_LINKS = 40
# The last column of /proc/net/unix, unless it is an abstract name.
_BOUND = re.compile(rb"^\w+:(?: +\w+){6} ([^@\n].*)", re.MULTILINE)


class View:
    """Landlock cannot deny, so a folder that holds something private is given piece by piece."""

    def __init__(
        self, readable: Iterable[Path], writable: Sequence[Path], private: Iterable[Path]
    ) -> None:
        # Real paths, each with whether it is writable; and the links that lead to them.
        self._paths: dict[Path, bool] = {}
        self._links: dict[Path, Path] = {}
        self._writable = [_real(path) for path in writable]
        self._private = [_real(path) for path in private]
        for path in readable:
            self._add_readable(self._follow(path.absolute()))
        for path in writable:
            self._add_writable(self._follow(path.absolute()))

    def paths(self) -> dict[str, bool]:
        """Outer ones first, without those that the folder around them already gives."""
        ordered = sorted(self._paths.items(), key=lambda item: item[0].parts)
        return {str(path): mode for path, mode in ordered if self._around(path) != mode}

    def links(self) -> dict[str, str]:
        """Those that have to be made anew, as they lie in no visible folder."""
        return {str(at): str(to) for at, to in self._links.items() if self._around(at) is None}

    def writable_around(self, path: Path) -> Path | None:
        return next((above for above in _real(path).parents if self._paths.get(above)), None)

    def sockets(self, hidden: Sequence[Path]) -> list[str]:
        """Those in view on which the machine's programs listen now."""
        found, names = set(), set()
        with suppress(OSError):
            names = set(map(os.fsdecode, _BOUND.findall(Path("/proc/net/unix").read_bytes())))
        for name in names:
            # One that was bound by a relative path is looked for in each folder.
            for path in [Path(name)] if name[0] == "/" else [top / name for top in self._paths]:
                with suppress(OSError):
                    if stat.S_ISSOCK(path.stat().st_mode):
                        found.add(_real(path))
        seen = (path for path in found if path in self._paths or self._around(path) is not None)
        return [str(path) for path in seen if not any(_within(path, top) for top in hidden)]

    def _around(self, path: Path) -> bool | None:
        return next((self._paths[p] for p in path.parents if p in self._paths), None)

    def _add_readable(self, path: Path) -> None:
        if path in self._private or not os.access(path, os.F_OK):
            return
        # The sandbox has its own /proc and /dev.
        if path.parts[1:2] == ("proc",) or path == Path("/dev"):
            return
        if path.parent != path and not any(_within(hidden, path) for hidden in self._private):
            self._paths[path] = False
            return
        with suppress(OSError):
            for entry in path.iterdir():
                if entry.is_symlink():
                    self._links[entry] = entry.readlink()
                else:
                    self._add_readable(entry)

    def _add_writable(self, path: Path) -> None:
        # Hiding is not enough here: the job could rename a folder above it, and come back.
        for hidden in self._private:
            if _within(hidden, path):
                raise Forbidden(
                    f"{path} cannot be writable in the sandbox, since it holds {hidden}, which is "
                    "private. Grant a narrower folder."
                )
        if os.access(path, os.F_OK):
            self._paths[path] = True

    def _follow(self, path: Path, depth: int = 0) -> Path:
        """The real path. Links on the way are noted, so that the given path works inside too."""
        real = Path("/")
        for part in path.parts[1:]:
            real = real.parent if part == ".." else real / part
            try:
                target = real.readlink()
            except OSError:
                continue
            if depth == MAX_LINKS:
                raise Forbidden(f"{real} is a link that leads back to itself. Remove it.")
            link, real = real, self._follow(real.parent / target, depth + 1)
            self._links[link] = target
            # An earlier job may have left it there, to widen what this one is given.
            if any(_within(link, root) and not _within(real, root) for root in self._writable):
                raise Forbidden(f"{link} is a link that leads out of its folder. Remove it.")
        return real


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _within(path: Path, folder: Path) -> bool:
    return path.parts[: len(folder.parts)] == folder.parts
