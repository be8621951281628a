"""What a skill says that it needs."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aidaemon.core.text import well_formed

# Other assistants keep a `requires` block under their own name.
_VENDORS = ("openclaw", "clawdbot", "clawdis", "nanobot")
_SYSTEM_NAMES = {"macos": "darwin", "windows": "win32"}
_PLATFORMS = ("linux", *_SYSTEM_NAMES, *_SYSTEM_NAMES.values())
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_YES = ("true", "yes", "on", "1")


@dataclass(frozen=True)
class Needs:
    programs: tuple[str, ...] = ()
    one_program_of: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    systems: tuple[str, ...] = ()
    network: bool = False
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    # Given if they are set. Their lack never makes the skill unavailable.
    optional_variables: tuple[str, ...] = ()
    # Variables that a program needs as they are, to sign with, say.
    revealed: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> "Needs":
        if not metadata:
            return NOTHING
        blocks = [_table(block) for block in (metadata, *map(metadata.get, _VENDORS))]
        required = [_table(block.get("requires")) for block in blocks]

        def listed(own: str, theirs: str = "") -> tuple[str, ...]:
            values = (metadata.get(f"aidaemon/{own}"), *(block.get(theirs) for block in required))
            return tuple(dict.fromkeys(name for value in values for name in _names(value)))

        hermes = _table(metadata.get("hermes"))
        systems = [name.lower() for block in blocks[1:] for name in _names(block.get("os"))]
        # Other authors list assistants or phones under the same key.
        systems += [
            name for name in map(str.lower, _names(hermes.get("platforms"))) if name in _PLATFORMS
        ]
        described = dict(_described(hermes, blocks[1:]))
        needed = (*listed("env", "env"), *(name for name, must in described.items() if must))
        primary = (name for block in blocks for name in _names(block.get("primaryEnv")))
        wanted = (*listed("optional-env"), *described, *filter(_VARIABLE.fullmatch, primary))
        return cls(
            programs=listed("programs", "bins"),
            one_program_of=listed("any-program", "anyBins"),
            variables=tuple(dict.fromkeys(needed)),
            systems=tuple(_SYSTEM_NAMES.get(name, name) for name in systems),
            network=str(metadata.get("aidaemon/network")).lower() in _YES,
            read=listed("read"),
            write=listed("write"),
            optional_variables=tuple(name for name in dict.fromkeys(wanted) if name not in needed),
            revealed=listed("reveal"),
            hosts=listed("hosts"),
        )


NOTHING = Needs()


def full_path(declared: str) -> Path:
    return Path(os.path.expanduser(declared))  # noqa: PTH111 (Path's raises for an unknown user)


def is_there(declared: str) -> bool:
    path = full_path(declared)
    return path.is_absolute() and os.path.exists(path)  # noqa: PTH110 (Path's may raise)


def _described(hermes: dict[str, Any], vendors: list[dict[str, Any]]) -> Iterator[tuple[str, bool]]:
    """The variables that Hermes and OpenClaw list one by one, and whether each is required."""
    for listing in (
        hermes.get("required_environment_variables"),
        _table(hermes.get("prerequisites")).get("env_vars"),
        *(block.get("envVars") for block in vendors),
    ):
        for item in listing if isinstance(listing, list) else [listing]:
            entry = _table(item) or {"name": item}
            required = str(entry.get("required", "yes")).lower() in _YES
            optional = str(entry.get("optional")).lower() in _YES
            for name in filter(_VARIABLE.fullmatch, _names(entry.get("name"))):
                yield name, required and not optional


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _names(value: Any) -> list[str]:
    items = re.split(r"[,\n]", value) if isinstance(value, str) else value
    if not isinstance(items, list):
        return []
    # A NUL, which YAML can spell, would make the look-up of a path or a program raise.
    names = (well_formed(item).strip() for item in items if isinstance(item, str))
    return list(filter(None, names))
