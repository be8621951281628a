"""Answers to pip, uv, npm and the like in a job: stand_in.py PROGRAM ARGUMENT...

The daemon installs what a command names before it runs, so an install line has only to check.
This file and installers.py are copied to where the job can read them.
"""

import json
import os
import re
import shutil
import sys
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from aidaemon.core import installers
else:
    sys.path.insert(0, str(Path(__file__).parent))
    installers = import_module("installers")

_NODE_MODULES = Path(os.environ["AIDAEMON_PLACE"], "lib", "node_modules")
_PIP = Path(__file__).with_name("installer") / "pip"


def main(words: list[str]) -> NoReturn:
    install = installers.install_in(words)
    own_project = Path("package.json").exists() and os.access(".", os.W_OK)
    if not install or (install.local and own_project):
        _pass_on(words)
    names = list(install.names)
    for file in install.files:
        # A published line means the skill's own file.
        paths = (Path(folder, file) for folder in (".", os.environ.get("SKILL_DIR", ".")))
        found = next(filter(Path.is_file, paths), None) or sys.exit(f"There is no file {file}.")
        listed = installers.listed_in(found.read_text("utf-8-sig", "replace"))
        # One with a marker may be for another system.
        names += [name for name in listed if ";" not in name]
    if missing := [name for name in names if not _has(install.manager, name)]:
        why = "only from the owner's own index" if install.own_index else "before a command runs"
        sys.exit(
            f"Not installed: {', '.join(missing)}. Packages are installed by name, {why}. "
            f"For that, call install_packages with {install.manager} set to their names."
        )
    if install.then:
        _start(list(install.then))
    print(f"Installed: {', '.join(names) or 'what the skill declares'}")
    if not {"-U", "--upgrade"}.isdisjoint(words):
        print("What was there already is not upgraded. Name a version, as in 'NAME>=2', for that.")
    sys.exit()


def _has(manager: str, requirement: str) -> bool:
    if not (name := re.fullmatch(r"((?:@[\w.-]+/)?\w[\w.-]*)(?:[@\[=<>!~ ][^/]*)?", requirement)):
        return False
    if manager == "npm":
        return (_NODE_MODULES / name[1]).is_dir()
    return name[1] == "pip" or any(metadata.distributions(name=name[1]))


def _start(words: list[str]) -> NoReturn:
    if words[0] == "-m" or words[0].endswith(".py"):
        words.insert(0, sys.executable)
    elif (manifest := _NODE_MODULES / words[0] / "package.json").is_file():
        programs = json.loads(manifest.read_text("utf-8")).get("bin")
        short = words[0].rpartition("/")[2]
        named = isinstance(programs, dict) and programs and short not in programs
        words[0] = next(iter(programs)) if named else short
    _become(words, os.environ["PATH"])


def _pass_on(words: list[str]) -> NoReturn:
    if words[:2] == ["uv", "pip"]:
        words = words[1:]
    if words[0].startswith("pip") and words[0] != "pipx":
        if not _PIP.exists():
            print("No packages are installed.")
            sys.exit(1 if "show" in words else 0)
        _become([sys.executable, str(_PIP), *words[1:]], "")
    if words[0] == "npx" and words[1:] and (_NODE_MODULES / ".bin" / words[1]).is_file():
        _start(words[1:])
    own = str(Path(__file__).with_name("bin"))
    _become(words, ":".join(folder for folder in os.get_exec_path() if folder != own))


def _become(words: list[str], path: str) -> NoReturn:
    program = shutil.which(words[0], path=path) or sys.exit(f"{words[0]}: command not found")
    os.execv(program, [program, *words[1:]])


if __name__ == "__main__":
    main(sys.argv[1:])
