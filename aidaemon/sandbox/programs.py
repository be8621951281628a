"""Finds what a program needs in order to run, without giving away the folders around it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
PYTHONS = ("python", "python3")
# Not the whole of an installation: ~/.cargo, for one, keeps a token beside bin.
CODE = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")
DATA = ("share", "include", "ssl")


def base_python() -> Path:
    """The Python that the daemon's environment was made from, without the daemon's packages."""
    return Path(vars(sys)["_base_executable"])


class Programs:
    def __init__(self, names: Iterable[str]) -> None:
        python = base_python()
        self.readable = [python, *(Path(sys.base_prefix, part) for part in (*CODE, *DATA))]
        # Commands to put on the job's PATH.
        self.commands = dict.fromkeys(PYTHONS, python)
        self.env: dict[str, str] = {}
        self._home = Path(os.path.realpath(Path.home()))
        for name in names:
            self._add_command(name, os.environ.get("PATH", os.defpath))

    def _add_command(self, name: str, search: str) -> None:
        if name in PYTHONS or Path(name).name in self.commands:
            return
        if found := shutil.which(name, path=search):
            program = _behind_shim(Path(found).absolute())
            self.commands[Path(name).name] = program
            self._add_file(program)

    def _add_file(self, program: Path) -> None:
        if program in self.readable:
            return
        real = Path(os.path.realpath(program))
        self.readable += [program, *self._installation(real)]
        if os.access(program.parent.parent / "pyvenv.cfg", os.F_OK):
            self.readable += (program.parent.parent / part for part in CODE)
        words = _shebang(real)
        if not words:
            return
        if real.parent == self._home / ".local/bin" and "python" in " ".join(words):
            # pip install --user: Python would look for the packages in the job's own HOME.
            self.readable += (self._home / ".local/lib").glob("python*")
            self.env["PYTHONUSERBASE"] = str(self._home / ".local")
        if Path(words[0]).name != "env":
            self._add_file(Path(words[0]))
        elif names := [word for word in words[1:] if word[0] != "-" and "=" not in word]:
            self._add_command(names[0], f"{program.parent}:{os.environ.get('PATH', os.defpath)}")

    def _installation(self, real: Path) -> list[Path]:
        if "node_modules" in real.parts:
            return [Path(*real.parts[: real.parts.index("node_modules") + 1])]
        package = Path(*real.parts[:3])
        if package.parent == Path("/opt") and not self._home.is_relative_to(package):
            return [package]
        prefix = real.parent.parent
        personal = prefix == self._home / ".local" or self._home.is_relative_to(prefix)
        if real.parent.name != "bin" or personal:
            return []
        return [prefix / part for part in (*CODE, *DATA)]


def _shebang(program: Path) -> list[str]:
    try:
        with program.open("rb") as file:
            line = file.readline(256)
    except OSError:
        return []
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") and b"\0" not in line else []


def _behind_shim(program: Path) -> Path:
    """pyenv, rbenv, asdf and mise pick a version from files in the home folder: ask them now."""
    if program.parent.name != "shims":
        return program
    root = program.parent.parent
    search = f"{root / 'bin'}:{os.environ.get('PATH', os.defpath)}"
    manager = shutil.which(root.name.lstrip("."), path=search)
    if not manager:
        return program
    try:
        answer = subprocess.check_output(
            [manager, "which", program.name],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=10,
        )
    except (OSError, subprocess.SubprocessError):
        return program
    target = Path(os.fsdecode(answer).strip())
    return target if target.is_absolute() and target.is_file() else program
