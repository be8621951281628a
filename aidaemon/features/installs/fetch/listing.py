"""Skills on offer, and how to find them in a tree."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from posixpath import dirname
from urllib.parse import urlsplit

from aidaemon.core.errors import AidaemonError, TooLarge
from aidaemon.core.intake import read_json
from aidaemon.features.installs.fetch.trees import FileTree, is_main
from aidaemon.features.installs.offers import Entry, field_text
from aidaemon.features.installs.sources import checked_path, parse_source
from aidaemon.skills.folders import Files
from aidaemon.skills.header import BrokenSkill
from aidaemon.skills.hidden import label
from aidaemon.skills.lockfile import Location
from aidaemon.skills.skill import slugify
from aidaemon.skills.skillfile import MAX_SKILL_BYTES, parse_skill

_MARKETPLACE = ".claude-plugin/marketplace.json"
_MAX_LISTED_BYTES = 200_000_000


def name_from(source: Location) -> str:
    """For a skill whose header gives none."""
    parts = f"{urlsplit(source.url).path}/{source.path}".split("/")
    name = next((part for part in reversed(parts) if part and not is_main(part)), "skill")
    return re.sub(r"(\.(md|markdown|txt|git|zip|skill|tar|gz|tgz)){1,3}$", "", name, flags=re.I)


def readings_of(reference: str) -> list[tuple[str, str]]:
    """As one name, which may hold a colon, and then as PLUGIN:SKILL."""
    plugin, _, skill = reference.partition(":")
    return [(reference, ""), (plugin, skill)]


async def entries_in(tree: FileTree, source: Location) -> list[Entry]:
    inside = tree.under(source.path)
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


def _skills(files: Files, source: Location) -> list[Entry]:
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
    except (ValueError, LookupError, TypeError):
        return
    for plugin in plugins:
        with suppress(AidaemonError, LookupError, TypeError, AttributeError):
            place = plugin["source"]
            if place["source"] in ("github", "url", "git-subdir"):
                url = parse_source(place.get("repo") or place["url"]).url
                ref = field_text(place.get("sha") or place.get("ref"), 200)
                source = Location("git", url, ref, checked_path(place.get("path", "")))
                if (entry := Entry.of(plugin, source)).name:
                    yield entry
