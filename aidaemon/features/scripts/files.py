"""Which of a skill's files the model may see, and which are scripts."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from aidaemon.config.load import Config
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import AidaemonError, Forbidden, InvalidInput
from aidaemon.core.folder import Folder
from aidaemon.skills import bundle
from aidaemon.skills.skill import Skill

_MAX_TEXT_BYTES = 10_000_000
_MAX_SEARCHED_BYTES = 500_000
_LOGIN = re.compile(rb"://[^/\s]{1,500}@|extraheader", re.IGNORECASE)


@dataclass(frozen=True)
class Script:
    # Within its folder.
    path: str
    file: Path
    interpreter: str


class SkillFiles:
    """Its methods read the disk."""

    def __init__(self, config: Config) -> None:
        self._settings = config.settings
        self._own_files = [*filter(None, [config.path]), config.state_dir]

    def may_run(self, skill: Skill) -> bool:
        return self._settings.scripts_in(skill.project) != "off"

    def read(self, skill: Skill, path: str) -> str:
        folder, path = self._visible(skill, path)
        try:
            return decode_text(folder.read(path, _MAX_TEXT_BYTES))
        except InvalidInput as error:
            raise InvalidInput(f"{path} can't be read as text. {error}") from None

    def script(self, skill: Skill, path: str) -> Script | None:
        """None if the file is not a script."""
        folder, path = self._visible(skill, path)
        interpreter = _interpreter(folder, path)
        if interpreter is None or not self.may_run(skill):
            return None
        return Script(path, folder.root.resolve() / path, interpreter)

    def _visible(self, skill: Skill, path: str) -> tuple[Folder, str]:
        folder, inside = bundle.locate(skill, path)
        whole = Path(os.path.realpath(folder.root / inside))
        if skill.project and any(whole.is_relative_to(own.resolve()) for own in self._own_files):
            raise Forbidden(f"{inside} is the daemon's own, so it is not shown.")
        if not self.may_run(skill) and bundle.is_script(skill, inside):
            raise Forbidden("Scripts are turned off. Do the task without them.")
        if any(part.startswith(".env") or part == ".git" for part in PurePath(inside).parts):
            raise Forbidden(f"{inside} may hold secrets, so it is not shown.")
        return folder, inside


def private_files(skill: Skill) -> list[Path]:
    found = []
    for root in bundle.places(skill).values():
        folder = Folder(root, skill.name)
        for path, _ in folder.files(skipped=("node_modules",)):
            name = PurePath(path).name
            is_sample = name.endswith(("example", "sample", "template"))
            with suppress(AidaemonError):
                cloned = path.endswith(".git/config") and _LOGIN.search(folder.read(path, 100_000))
                found += (
                    [root / path] if cloned or (name.startswith(".env") and not is_sample) else []
                )
    return found


def code_of(skill: Skill) -> Iterator[str]:
    """The start of each file that could be run."""
    for root in bundle.places(skill).values():
        folder = Folder(root, skill.name)
        for path, _ in folder.files(skipped=(".git",)):
            # What can't be read here can't be run either.
            with suppress(AidaemonError):
                if bundle.is_code(path) or _interpreter(folder, path):
                    with folder.open(path) as file:
                        yield file.read(_MAX_SEARCHED_BYTES).decode(errors="replace")


def _interpreter(folder: Folder, path: str) -> str | None:
    with folder.open(path) as file:
        first_line = file.readline(200)
    if suffix := PurePath(path).suffix.lower():
        return bundle.INTERPRETERS.get(suffix)
    named = {b"python": "python", b"uv run": "python", b"node": "node", b"sh": "bash"}
    found = (program for word, program in named.items() if word in first_line)
    return next(found, None) if first_line.startswith(b"#!") else None
