"""Reads a registry's JSON: a plain array, or the Agent Skills discovery index in either form."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.core.intake import MAX_LISTED_VALUES, read_json
from aidaemon.features.installs.offers import Entry
from aidaemon.features.installs.sources import parse_source
from aidaemon.skills.hidden import text_of
from aidaemon.skills.lockfile import Location

_WELL_KNOWN = (".well-known/agent-skills/index.json", ".well-known/skills/index.json")
_SCHEMA = re.compile(r"/discovery/(?!0\.[12]\.)")


def places_for(url: str) -> list[str]:
    """Where a configured address may have its index, in the order to try."""
    path = urlsplit(url).path
    if path.endswith(".json"):
        return [url]
    known = [f"{url.partition('?')[0].rstrip('/')}/{place}" for place in _WELL_KNOWN]
    return [url, *known] if path.strip("/") else [*known, url]


def parse_index(data: bytes, url: str) -> list[Entry]:
    """An entry that makes no sense is skipped, and doesn't hide the others."""
    try:
        index = read_json(text_of(data) or "", MAX_LISTED_VALUES)
    except (ValueError, RecursionError):
        index = None
    items = index.get("skills") if isinstance(index, dict) else index
    if not isinstance(items, list):
        raise InvalidInput("It is not an index of skills. Check its URL in skills.registries.")
    if isinstance(index, dict) and _SCHEMA.search(str(index.get("$schema"))):
        raise InvalidInput("Its index has a newer schema than 0.2. Upgrade aidaemon.")
    entries = []
    for item in items:
        with suppress(AidaemonError, LookupError, TypeError, AttributeError, ValueError):
            entries.append(Entry.of(item, _source(item, url)))
    return [entry for entry in entries if entry.name]


def _source(item: dict[str, Any], index_url: str) -> Location:
    if "url" not in item:
        files = tuple(
            file for file in item["files"] if isinstance(file, str) and file.isprintable()
        )
        return Location(
            "files", urljoin(index_url, f"{quote(item['name'], safe='')}/"), files=files
        )
    if item.get("type", "archive") not in ("skill-md", "archive") or not item["url"].isprintable():
        raise ValueError
    source = parse_source(urljoin(index_url, item["url"]))
    if not (digest := item.get("digest")):
        return source
    # A digest is of a download. One that is malformed stays, and so fails the check.
    return replace(source, kind="url", digest=ascii(digest).strip("'"))
