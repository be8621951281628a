"""Whether this machine has what a skill needs."""

import os
import shlex
import shutil
import sys
from dataclasses import replace

from aidaemon.config.load import Config
from aidaemon.core.secrets import is_secret
from aidaemon.skills.needs import NOTHING, Needs, full_path, is_there
from aidaemon.skills.packages import programs_from_packages
from aidaemon.skills.skill import Header, slugify
from aidaemon.skills.vault import Vault, box_for


class Machine:
    def __init__(self, config: Config) -> None:
        by_skill = config.settings.skills.env
        self._configured = {slugify(skill): variables for skill, variables in by_skill.items()}
        for_others = (*by_skill.values(), *(server.env for server in config.settings.mcp.values()))
        given = (value.get_secret_value() for table in for_others for value in table.values())
        self._own_secrets = {*config.secrets, *given}
        # Only an approval that names a variable makes it the owner's gift.
        self._environment = os.environ if config.settings.skills.scripts == "ask" else {}
        self.vault = Vault(config.state_dir)
        self._boxes = self.vault.boxes
        self._paths: set[str] = set()
        self._found: dict[str, bool] = {}
        self._search_path: list[tuple[str, int]] = []

    def has_changed(self) -> bool:
        """Whether a program, a path or a secret may have come or gone since this was last asked."""
        now = [(folder, _changed_at(folder)) for folder in os.get_exec_path()]
        now += [(path, os.path.exists(path)) for path in sorted(self._paths)]  # noqa: PTH110
        changed, self._search_path = now != self._search_path, now
        if changed:
            self._found = {}
        before, self._boxes = self._boxes, self.vault.boxes
        return changed or before != self._boxes

    def with_box(self, header: Header, source: str, project: str = "") -> Header:
        box = box_for(header.slug, source, project)
        return replace(header, box=box) if box in self.vault.boxes else header

    def variables(self, header: Header) -> dict[str, str]:
        """Those that the skill asks of the environment, under the config's, under the vault's.

        A secret that the config holds for something else is never given for the asking.
        """
        needs = Needs.of(header.metadata)
        names = (*needs.variables, *needs.optional_variables)
        asked = ((name, self._environment.get(name, "")) for name in names)
        granted = self._configured.get(header.slug, {})
        return {
            **{name: value for name, value in asked if value and value not in self._own_secrets},
            **{name: value.get_secret_value() for name, value in granted.items()},
            **self.vault.boxes.get(header.box, {}),
        }

    def secret_names(self, header: Header) -> set[str]:
        """Which of its variables a job must not hold, unlike mere settings."""
        return {name for name, value in self.variables(header).items() if is_secret(name, value)}

    def missing(self, header: Header, project: str = "") -> list[str]:
        needs = Needs.of(header.metadata)
        if needs == NOTHING:
            return []
        lacking = []
        if needs.systems and sys.platform not in needs.systems:
            lacking.append(f"It runs only on {' and '.join(needs.systems)}.")
        absent = [name for name in needs.programs if not self.has(header, name)]
        if needs.one_program_of and not any(self.has(header, n) for n in needs.one_program_of):
            absent.append(" or ".join(needs.one_program_of))
        lacking += [
            f"It needs the program {name}. Install it on the daemon's PATH." for name in absent
        ]
        lacking += [
            f"It needs {path}, which is no full path that exists. Create it."
            for path in (*needs.read, *needs.write)
            if not is_there(path)
        ]
        self._paths.update(map(str, map(full_path, (*needs.read, *needs.write))))
        given = self.variables(header)
        return lacking + [
            f"It needs the variable {name}. "
            f"Set it with `{command_for(project, 'secrets', 'set', header.slug, name)}`."
            for name in needs.variables
            if not given.get(name)
        ]

    def has(self, header: Header, program: str) -> bool:
        """Or will have, since the skill's Python and its packages come with its first job."""
        return (
            program in ("python", "python3", "pip", "pip3")
            or self._is_on_path(program)
            or program in programs_from_packages(header.metadata)
        )

    def _is_on_path(self, program: str) -> bool:
        # `has_changed` may put another in its place while a thread is here.
        found = self._found
        if program not in found:
            found[program] = shutil.which(program) is not None
        return found[program]


def command_for(project: str, *words: str) -> str:
    """For the owner to paste into a shell."""
    return shlex.join(["aidaemon", *words, *(("--project", project) if project else ())])


def _changed_at(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns  # noqa: PTH116
    except OSError:
        return 0
