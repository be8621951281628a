"""Makes the paths that a skill's text gives lead to its files, wherever the job runs."""

import os
import re
import shlex
from pathlib import Path

from aidaemon.features.scripts.place import Place
from aidaemon.skills.bundle import INTERPRETERS, with_directories

# A path where a program is expected: at the start of a command, or after an interpreter.
_PROGRAM = re.compile(
    r"""(?P<before>(?:^|[;&|(`]|\b(?:then|do)[ \t]"""
    r"""|\b(?P<interpreter>python[\d.]*|node|bash|sh|tsx|source|run)[ \t])"""
    r"""[ \t]*+(?:(?:-[\w-]++|\w++=[^\s'"]*+)[ \t]++){0,8}+)(?P<quote>['"]?)"""
    r"""(?P<path>[\w.~/${}@+-]{1,300}\.(?:py|sh|bash|[cm]?js|ts)|\./[\w./+-]{1,300})"""
    r"""(?P=quote)(?=[\s;&|)`]|$)""",
    re.MULTILINE,
)
_CHANGES_FOLDER = re.compile(r"(?:^|[\s;&|(])(?:cd|pushd)\s")


def real(text: str, place: Place) -> str:
    """With each virtual directory replaced by the real one."""
    for virtual, folder in place.folders.items():
        pattern = rf"(?<![\w./~$}})-]){re.escape(str(virtual))}(?![\w.-])"
        text = re.sub(pattern, str(folder).replace("\\", r"\\"), text)
    return text


def in_command(command: str, place: Place, cwd: Path) -> str:
    """`python scripts/run.py` means the skill's script, unless the working folder has its own."""

    def mend(found: re.Match[str]) -> str:
        path = found["path"]
        # A command that makes the file itself, or goes elsewhere first, knows what it means.
        own = re.search(rf"(>|\btee )\s*(\./)?{re.escape(path)}", command)
        moved = _CHANGES_FOLDER.search(command, 0, found.end("before"))
        file = None if own or moved or os.path.lexists(cwd / path) else _in_skill(path, place)
        if not file:
            return found[0]
        # Skills that were downloaded or unzipped have often lost their permissions.
        direct = not found["interpreter"]
        starter = f"{INTERPRETERS.get(file.suffix, 'bash')} "
        if not direct or os.access(file, os.X_OK):
            starter = ""
        return f"{found['before']}{starter}{shlex.quote(str(file))}"

    if not (place.skill and place.folders):
        return command
    command = _PROGRAM.sub(mend, with_directories(place.skill, command))
    # Elsewhere, bubblewrap's own second name for the folder has to do.
    plain = all(shlex.quote(str(folder)) == str(folder) for folder in place.folders.values())
    return real(command, place) if plain else command


def in_argument(word: str, place: Place, cwd: Path) -> str:
    """A script's argument may name one of the skill's files, such as assets/template.docx."""
    if "/" in word and not word.startswith("/") and not os.path.lexists((cwd / word).parent):
        word = str(_in_skill(word, place) or word)
    return real(with_directories(place.skill, word) if place.skill else word, place)


def _in_skill(path: str, place: Place) -> Path | None:
    """Also by where another host would keep it, such as ~/.claude/skills/NAME/scripts/run.py."""
    if not (place.skill and place.skill.folder):
        return None
    root, parts = place.skill.folder.resolve(), Path(path).parts
    names = (place.skill.alias, place.skill.header.slug, "$SKILL_DIR", "${SKILL_DIR}")
    starts = [0, *(at + 1 for at, part in enumerate(parts) if part in names)]
    files = (root.joinpath(*parts[start:]) for start in starts if ".." not in parts[start:])
    return next((f for f in files if f.is_relative_to(root) and os.path.isfile(f)), None)  # noqa: PTH113
