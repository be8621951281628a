"""This machine's package manager, to tell the owner what to run. Nothing here runs it."""

import re
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

# Homebrew comes last: on Linux it is an addition, and on macOS the only one.
COMMANDS = {
    "apt": "sudo apt install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "apk": "sudo apk add",
    "zypper": "sudo zypper install",
    "brew": "brew install",
}
# Never an option, and nothing that a shell reads.
NAME = re.compile(r"[a-zA-Z0-9][\w.+@/-]{0,150}", re.ASCII)
_DPKG = Path("/var/lib/dpkg/info")


@dataclass(frozen=True)
class Hint:
    """A package of a system's manager, or a Go module."""

    manager: str
    name: str

    @property
    def command(self) -> str:
        return f"{COMMANDS.get(self.manager, 'go install')} {shlex.quote(self.name)}"

    def is_installed(self) -> bool:
        """Many packages, such as poppler-utils, have no program of their own name."""
        name, brew = self.name.rpartition("/")[2], shutil.which("brew")
        return bool(
            shutil.which(name)
            or (_DPKG / f"{name}.list").exists()
            or any(_DPKG.glob(f"{name}:*.list"))
            or (brew and (Path(brew).parents[1] / "opt" / name).exists())
        )


def own_manager() -> str:
    return next(filter(shutil.which, COMMANDS), "")


def advice(program: str, hints: Iterable[Hint] = ()) -> tuple[str, str]:
    """The command that installs it here, if one is known, and a note on that."""
    own = own_manager()
    ranked = sorted(hints, key=lambda hint: (hint.manager != own, not shutil.which(hint.manager)))
    if ranked and shutil.which(ranked[0].manager):
        return ranked[0].command, ""
    # A tap or a module has no namesake among a system's packages.
    if ranked and (not own or "/" in ranked[0].name):
        return ranked[0].command, f"install {ranked[0].manager} first"
    if own and NAME.fullmatch(program) and "/" not in program:
        return Hint(own, program).command, f"{own} may have it under another name"
    return "", "install it on the daemon's PATH"
