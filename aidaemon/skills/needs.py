"""What a skill says that it needs, and whether this machine has it."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aidaemon.config.load import Config
from aidaemon.core.text import well_formed
from aidaemon.skills.skill import Header, slugify

# Other assistants keep a `requires` block under their own name.
_VENDORS = ("openclaw", "clawdbot", "clawdis", "nanobot")
_SYSTEM_NAMES = {"macos": "darwin", "windows": "win32"}


@dataclass(frozen=True)
class Needs:
    programs: tuple[str, ...] = ()
    one_program_of: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    systems: tuple[str, ...] = ()
    network: bool = False
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> "Needs":
        if not metadata:
            return _NOTHING
        blocks = [_table(block) for block in (metadata, *map(metadata.get, _VENDORS))]
        required = [_table(block.get("requires")) for block in blocks]

        def listed(own: str, theirs: str = "") -> tuple[str, ...]:
            values = (metadata.get(f"aidaemon/{own}"), *(block.get(theirs) for block in required))
            return tuple(dict.fromkeys(name for value in values for name in _names(value)))

        systems = (name.lower() for block in blocks[1:] for name in _names(block.get("os")))
        return cls(
            programs=listed("programs", "bins"),
            one_program_of=listed("any-program", "anyBins"),
            variables=listed("env", "env"),
            systems=tuple(_SYSTEM_NAMES.get(name, name) for name in systems),
            network=str(metadata.get("aidaemon/network")).lower() in ("true", "yes", "on", "1"),
            read=listed("read"),
            write=listed("write"),
        )


_NOTHING = Needs()


class Machine:
    def __init__(self, config: Config) -> None:
        by_skill = config.settings.skills.env
        self._configured = {slugify(skill): variables for skill, variables in by_skill.items()}
        for_others = (*by_skill.values(), *(server.env for server in config.settings.mcp.values()))
        given = (value.get_secret_value() for table in for_others for value in table.values())
        self._own_secrets = {*config.secrets, *given}
        # Only an approval that names a variable makes it the owner's gift.
        self._environment = os.environ if config.settings.skills.scripts == "ask" else {}
        self._paths: set[str] = set()
        self._found: dict[str, bool] = {}
        self._search_path: list[tuple[str, int]] = []

    def has_changed(self) -> bool:
        """Whether a program or a path may have come or gone since this was last asked."""
        now = [(folder, _changed_at(folder)) for folder in os.get_exec_path()]
        now += [(path, os.path.exists(path)) for path in sorted(self._paths)]  # noqa: PTH110
        changed, self._search_path = now != self._search_path, now
        if changed:
            self._found = {}
        return changed

    def variables(self, header: Header) -> dict[str, str]:
        """Those that the config grants, and those that the skill asks of the environment.

        A secret that the config holds for something else is never given for the asking.
        """
        asked = {
            name: self._environment.get(name, "") for name in Needs.of(header.metadata).variables
        }
        granted = self._configured.get(header.slug, {})
        return {
            name: value for name, value in asked.items() if value and value not in self._own_secrets
        } | {name: value.get_secret_value() for name, value in granted.items()}

    def missing(self, header: Header) -> list[str]:
        needs = Needs.of(header.metadata)
        if needs == _NOTHING:
            return []
        lacking = []
        if needs.systems and sys.platform not in needs.systems:
            lacking.append(f"It runs only on {' and '.join(needs.systems)}.")
        absent = [name for name in needs.programs if not self._has(name)]
        if needs.one_program_of and not any(map(self._has, needs.one_program_of)):
            absent.append(" or ".join(needs.one_program_of))
        lacking += [
            f"It needs the program {name}. Install it on the daemon's PATH." for name in absent
        ]
        lacking += [
            f"It needs {path}, which is no full path that exists. Create it."
            for path in (*needs.read, *needs.write)
            if not (full_path(path).is_absolute() and os.path.exists(full_path(path)))  # noqa: PTH110
        ]
        self._paths.update(map(str, map(full_path, (*needs.read, *needs.write))))
        given = self.variables(header)
        return lacking + [
            f"It needs the variable {name}. Set it under [skills.env.{header.slug}]."
            for name in needs.variables
            if not given.get(name)
        ]

    def _has(self, program: str) -> bool:
        if program not in self._found:
            self._found[program] = shutil.which(program) is not None
        return self._found[program]


def full_path(declared: str) -> Path:
    return Path(os.path.expanduser(declared))  # noqa: PTH111 (Path's raises for an unknown user)


def _changed_at(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns  # noqa: PTH116
    except OSError:
        return 0


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _names(value: Any) -> list[str]:
    items = re.split(r"[,\n]", value) if isinstance(value, str) else value
    if not isinstance(items, list):
        return []
    # A NUL, which YAML can spell, would make the look-up of a path or a program raise.
    names = (well_formed(item).strip() for item in items if isinstance(item, str))
    return list(filter(None, names))
