"""Skills on offer, and how to find them in a tree."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from posixpath import basename, dirname
from typing import Any
from urllib.parse import urlsplit

from aidaemon.core.errors import AidaemonError, TooLarge
from aidaemon.core.intake import read_json
from aidaemon.skills.install.files import Files, checked_path
from aidaemon.skills.install.hidden import label
from aidaemon.skills.install.sources import Source, parse_source
from aidaemon.skills.install.trees import Tree
from aidaemon.skills.safeyaml import BrokenSkill
from aidaemon.skills.skill import slugify
from aidaemon.skills.skillfile import MAX_SKILL_BYTES, parse_skill

_MARKETPLACE = ".claude-plugin/marketplace.json"
_MAX_LISTED_BYTES = 200_000_000
_MAIN = re.compile(r"skill\.(?:md|markdown)(?:\.txt)?", re.IGNORECASE)
_JUNK = {".git", ".DS_Store", "__MACOSX", "__pycache__", "node_modules"}


@dataclass(frozen=True)
class Entry:
    name: str
    source: Source
    description: str = ""
    triggers: tuple[str, ...] = ()
    version: str = ""
    # As it claims.
    author: str = ""
    registry: str = ""

    @classmethod
    def of(cls, fields: dict[str, Any], source: Source) -> "Entry":
        """From a stranger's JSON, in which any field may be missing or of another type."""
        author, triggers = fields.get("author"), fields.get("triggers")
        triggers = triggers.split(",") if isinstance(triggers, str) else triggers
        return cls(
            _text(fields.get("name"), 100),
            source,
            _text(fields.get("description"), 1024),
            tuple(_text(t, 100) for t in triggers[:50]) if isinstance(triggers, list) else (),
            _text(fields.get("version"), 40),
            _text(author.get("name") if isinstance(author, dict) else author, 100),
        )


def is_main(path: str) -> bool:
    return _MAIN.fullmatch(basename(path)) is not None


def under(tree: Tree, folder: str) -> dict[str, str]:
    """The tree's paths, by what they are inside the folder."""
    start = f"{folder}/" if folder else ""
    return {
        path.removeprefix(start): path
        for path in tree.sizes
        if path.startswith(start)
        and _JUNK.isdisjoint(path.split("/"))
        and not basename(path).startswith("._")
    }


def name_from(source: Source) -> str:
    """For a skill whose header gives none."""
    parts = f"{urlsplit(source.url).path}/{source.path}".split("/")
    name = next((part for part in reversed(parts) if part and not is_main(part)), "skill")
    return re.sub(r"(\.(md|markdown|txt|git|zip|skill|tar|gz|tgz)){1,3}$", "", name, flags=re.I)


def readings_of(reference: str) -> list[tuple[str, str]]:
    """As one name, which may hold a colon, and then as PLUGIN:SKILL."""
    plugin, _, skill = reference.partition(":")
    return [(reference, ""), (plugin, skill)]


async def entries_in(tree: Tree, source: Source) -> list[Entry]:
    inside = under(tree, source.path)
    paths = [path for path in inside.values() if 0 < (tree.sizes[path] or 0) <= MAX_SKILL_BYTES]
    market = [path for path in paths if path == inside.get(_MARKETPLACE)]
    # In a marketplace, the other Markdown files are agents and commands.
    wanted = list(filter(is_main, paths)) or [p for p in paths if p.endswith(".md") and not market]
    if sum(tree.sizes[path] or 0 for path in wanted) > _MAX_LISTED_BYTES:
        raise TooLarge("The source holds too many skills to list. Name a folder inside it.")
    found = await asyncio.to_thread(_skills, await tree.read(wanted), source)
    for data in (await tree.read(market)).values():
        found += _plugins_elsewhere(data)
    # Namesakes go by their paths.
    names = Counter(slugify(entry.name) for entry in found)
    return [
        replace(entry, name=label(entry.source.path, 200) or entry.name)
        if names[slugify(entry.name)] > 1
        else entry
        for entry in found
    ]


def _skills(files: Files, source: Source) -> list[Entry]:
    found, seen = [], set()
    # Repositories copy a skill into each assistant's hidden folder. The visible one stands for all.
    for path in sorted(files, key=lambda path: ("/." in f"/{path}", path)):
        place = replace(source, path=dirname(path) if is_main(path) else path)
        with suppress(BrokenSkill):
            skill = parse_skill(files[path], name_from(place))
            is_skill = is_main(path) or {"name", "description"} <= {*map(str.lower, skill.header)}
            if is_skill and (skill.name, files[path]) not in seen:
                seen.add((skill.name, files[path]))
                fields = vars(skill) | {"triggers": list(skill.triggers)}
                found.append(Entry.of(fields, place))
    return found


def _plugins_elsewhere(marketplace: bytes) -> Iterator[Entry]:
    """The skills of a plugin in the marketplace's own repository are found as any others are."""
    try:
        plugins = list(read_json(marketplace)["plugins"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return
    for plugin in plugins:
        with suppress(AidaemonError, LookupError, TypeError, AttributeError):
            place = plugin["source"]
            if place["source"] in ("github", "url", "git-subdir"):
                url = parse_source(place.get("repo") or place["url"]).url
                ref = _text(place.get("sha") or place.get("ref"), 200)
                entry = Entry.of(
                    plugin, Source("git", url, ref, checked_path(place.get("path", "")))
                )
                yield from [entry] if entry.name else []


def _text(value: object, limit: int) -> str:
    return label(str(value), limit) if isinstance(value, str | int | float) else ""
