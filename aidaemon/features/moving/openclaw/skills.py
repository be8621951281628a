"""The skills that the default agent has, but for bundled ones, and their variables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aidaemon.core.errors import InvalidInput
from aidaemon.features.moving.found import Found
from aidaemon.features.moving.openclaw.config import dig
from aidaemon.features.moving.openclaw.keys import secret
from aidaemon.features.moving.openclaw.source import Source
from aidaemon.features.moving.reading import read_text, with_secrets
from aidaemon.skills.skill import slugify
from aidaemon.skills.skillfile import parse_skill

_MAX_DEPTH = 6


def read_skills(source: Source, found: Found) -> None:
    entries, allowed = {**(source.get("skills", "entries") or {})}, source.of_agent("skills")
    seen = set()
    for folder in _folders(source, found):
        with found.reading("skill", folder.name):
            skill = parse_skill(read_text(folder / "SKILL.md").encode(), folder.name)
            if skill.name in seen:
                raise InvalidInput(f"Another of its name is used there, not the one in {folder}.")
            seen.add(skill.name)
            about = skill.metadata.get("openclaw") or skill.metadata.get("clawdbot")
            entry = entries.pop(dig(about, "skillKey") or skill.name, {})
            if entry.get("enabled") is False or (allowed is not None and skill.name not in allowed):
                raise InvalidInput("It is switched off there.")
            found.skills.append(folder)
            with found.reading("setting", f"variables of {skill.name}"):
                if variables := _variables(source, entry, about):
                    found.settings["skills", "env", slugify(skill.name)] = with_secrets(variables)
    for name, entry in entries.items():
        if dig(entry, "enabled") is not False:
            why = "It is bundled with OpenClaw, or kept elsewhere. Install it, and set its keys."
            found.leave("skill", name, why)


def _variables(source: Source, entry: dict[str, Any], about: Any) -> dict[str, str]:
    primary = dig(about, "primaryEnv")
    asked = [primary, *(dig(about, "requires", "env") or [])]
    # There, every skill sees all of .env. Here, each gets what it asks for.
    given = {name: source.variables[name] for name in asked if name in source.variables}
    if primary and entry.get("apiKey"):
        given[primary] = secret(source, entry["apiKey"])
    return given | {name: secret(source, value) for name, value in entry.get("env", {}).items()}


def _folders(source: Source, found: Found) -> Iterator[Path]:
    """The one that wins a name comes first. aidaemon reads ~/.agents/skills where it is."""
    managed = source.folder / "skills"
    roots = [
        source.workspace / "skills",
        source.workspace / ".agents" / "skills",
        managed,
        source.agent_folder / "workshop-skills",
        *map(source.path, source.get("skills", "load", "extraDirs") or []),
    ]
    targets = list(map(source.path, source.get("skills", "load", "allowSymlinkTargets") or []))
    for root in dict.fromkeys(roots):
        with found.reading("skill", str(root)):
            for folder in _below(root, _MAX_DEPTH):
                inside = (folder.resolve().is_relative_to(p.resolve()) for p in (root, *targets))
                if root == managed or any(inside):
                    yield folder
                else:
                    why = "It is a link out of its folder, which OpenClaw doesn't follow either."
                    found.leave("skill", folder.name, why)


def _below(folder: Path, depth: int) -> Iterator[Path]:
    if (folder / "SKILL.md").is_file():
        yield folder
    elif depth and folder.is_dir():
        for inner in sorted(folder.iterdir()):
            if not inner.name.startswith(".") and inner.name != "node_modules":
                yield from _below(inner, depth - 1)
