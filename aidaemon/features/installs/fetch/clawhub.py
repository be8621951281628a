"""Asks ClawHub, OpenClaw's registry, for one skill."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode

from pydantic import AliasPath, BaseModel, Field

from aidaemon.core.errors import Forbidden, InvalidInput, NotFound
from aidaemon.core.intake import read_json
from aidaemon.features.installs.fetch.git import GitRepository
from aidaemon.features.installs.fetch.remote import Missing, Remote
from aidaemon.features.installs.fetch.trees import FileTree, downloaded, is_archive
from aidaemon.features.installs.sources import checked_path, parse_source
from aidaemon.skills.folders import MAX_BYTES, Files
from aidaemon.skills.lockfile import Location

# The registry writes these into each download, and may change them with no new version.
_ADDED_FILES = ("_meta.json", "skill-card.md")

_COMMIT = "^[0-9a-f]{40}$"
_MAX_RECORD_BYTES = 5_000_000

T = TypeVar("T", bound=BaseModel)


class _Record(BaseModel):
    owner: str = Field(validation_alias=AliasPath("owner", "handle"))
    # A skill that is kept on GitHub has none.
    version: str = Field(
        "", validation_alias=AliasPath("latestVersion", "version"), pattern=r"^[\w.+-]{1,100}$"
    )
    malware: bool = Field(False, validation_alias=AliasPath("moderation", "isMalwareBlocked"))
    suspicious: bool = Field(False, validation_alias=AliasPath("moderation", "isSuspicious"))


class _Handoff(BaseModel):
    repo: str
    commit: str = Field(pattern=_COMMIT)
    path: str


async def fetch(source: Location, scratch: Path, remote: Remote, revision: str) -> FileTree:
    """At `revision`, which an earlier fetch gave, or else as the source says."""
    owner, slug = source.url.split("/")[-2:]
    api, query = f"{remote.clawhub}/api/v1", {"ownerHandle": owner}
    missing = NotFound(f"ClawHub has no @{owner}/{slug}, or not in that version. Check its page.")

    async def get(path: str, max_bytes: int, **more: str) -> bytes:
        try:
            return (await remote.get(f"{api}/{path}?{urlencode(query | more)}", max_bytes)).body
        except Missing:
            raise missing from None

    record = _read(_Record, await get(f"skills/{slug}", _MAX_RECORD_BYTES))
    # The review names the owner as the publisher, so it must not be a namesake's skill.
    if record.owner.lower() != owner.lower():
        raise missing
    if record.malware:
        raise Forbidden(f"ClawHub has blocked @{owner}/{slug} as malware. Use another skill.")
    warnings = ("ClawHub's scan marks it as suspicious.",) if record.suspicious else ()
    commit = revision if re.match(_COMMIT, revision) else ""
    version = "" if commit else revision or source.ref or record.version
    data = await get("download", MAX_BYTES, slug=slug, **({"version": version} if version else {}))
    if is_archive(data):
        tree, revision = await asyncio.to_thread(downloaded, data), version
        paths = {path: path for path in tree.sizes if path not in _ADDED_FILES}
    else:
        # The registry points to a commit and a folder of a repository.
        handoff = _read(_Handoff, data)
        revision, folder = commit or handoff.commit, checked_path(handoff.path)
        place = replace(parse_source(handoff.repo), kind="git", ref=revision, path=folder)
        tree = await GitRepository(place, scratch, remote).fetch()
        paths = tree.under(folder)

    async def read(wanted: Sequence[str]) -> Files:
        files = await tree.read([paths[path] for path in wanted])
        return {path: files[paths[path]] for path in wanted}

    return FileTree({new: tree.sizes[old] for new, old in paths.items()}, read, revision, warnings)


def _read(model: type[T], data: bytes) -> T:
    try:
        return model.model_validate(read_json(data))
    except ValueError:
        raise InvalidInput(
            "ClawHub's answer can't be read. Check skills.clawhub_url, or upgrade aidaemon."
        ) from None
