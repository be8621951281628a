"""Checks skills: can they be read, will other assistants take them, and can routing find them."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aidaemon.core.errors import NotFound
from aidaemon.core.people import Actor
from aidaemon.core.text import well_formed
from aidaemon.features.library.spec import violations
from aidaemon.routing.lint import RoutingLint
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.library import Library
from aidaemon.skills.reader import HeaderCache, parse_header, read_bytes
from aidaemon.skills.skill import Skill, slugify
from aidaemon.skills.sources import Found, Root
from aidaemon.skills.walk import discover


@dataclass(frozen=True)
class Finding:
    skill: str
    path: str
    level: Literal["error", "warning"]
    rule: str
    message: str


@dataclass(frozen=True)
class Lint:
    library: Library

    async def check(self, actor: Actor, targets: Sequence[str] = ()) -> list[Finding]:
        """Targets are names or full paths. With none, every skill is checked."""
        actor.require_owner("lint skills")
        return await asyncio.to_thread(_check, await self.library.catalog(), targets)

    async def check_text(self, actor: Actor, name: str, content: str) -> list[Finding]:
        """A skill as it would be with this text."""
        actor.require_owner("lint skills")
        catalog, data = await self.library.catalog(), well_formed(content).encode()
        found = Found(name, slugify(name), "library", "SKILL.md")
        if skill := catalog.find(name):
            found = Found(skill.file, skill.alias, skill.source, skill.format)
        return await asyncio.to_thread(
            lambda: list(_findings(_loose(found, data), catalog.derived(_routing_lint), data))
        )


def _routing_lint(catalog: Catalog) -> RoutingLint:
    return RoutingLint(catalog.enabled)


def _check(catalog: Catalog, targets: Sequence[str]) -> list[Finding]:
    skills = [skill for target in targets for skill in _meant(catalog, target)]
    routing = RoutingLint(list({s.id: s for s in (*catalog.enabled, *skills)}.values()))
    return [
        finding
        for skill in (skills if targets else catalog.skills)
        for finding in _findings(
            skill, routing, b"" if skill.header.broken else read_bytes(skill.file)
        )
    ]


def _meant(catalog: Catalog, target: str) -> list[Skill]:
    path = Path(target)
    if not path.is_absolute():
        return [catalog.get(target)]
    file = path / "SKILL.md" if (path / "SKILL.md").exists() else path
    if file.is_dir():
        found = discover([Root("library", file)])
    elif file.name.upper() == "SKILL.MD":
        found = [Found(str(file), file.parent.name, "library", "SKILL.md")]
    else:
        found = [Found(str(file), file.stem, "library", "markdown")]
    if not found:
        raise NotFound(f"There is no skill in {target}.")
    return [_loose(one, None) for one in found]


def _loose(found: Found, content: bytes | None) -> Skill:
    """A skill that is in no catalog."""
    header = HeaderCache({}).header(found) if content is None else parse_header(found, content)
    return Skill(header, found.file, found.alias, found.source, found.format, "enabled")


def _findings(skill: Skill, routing: RoutingLint, content: bytes) -> Iterator[Finding]:
    name, path, header = skill.name, well_formed(skill.file), skill.header
    if header.broken:
        yield Finding(name, path, "error", "unreadable", header.problems[0])
        return
    # A flat file is our own format, which the specification doesn't cover.
    breaches = violations(content, skill.alias) if skill.format == "SKILL.md" else []
    yield from (Finding(name, path, "error", "specification", text) for text in breaches)
    if not breaches:
        yield from (Finding(name, path, "warning", "header", text) for text in header.problems)
    yield from (Finding(name, path, "warning", *warning) for warning in routing.warnings(skill))
