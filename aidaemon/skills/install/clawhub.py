"""Asks ClawHub, OpenClaw's registry, for one skill."""

import re
from dataclasses import dataclass, replace
from typing import TypeVar
from urllib.parse import urlencode

from pydantic import AliasPath, BaseModel, Field

from aidaemon.core.errors import Forbidden, InvalidInput, NotFound
from aidaemon.core.intake import read_json
from aidaemon.skills.install.files import MAX_BYTES, checked_path
from aidaemon.skills.install.remote import Missing, Remote, Report
from aidaemon.skills.install.sources import Source, parse_source
from aidaemon.skills.install.trees import is_archive

# The registry writes these into each download, and may change them with no new version.
ADDED_FILES = ("_meta.json", "skill-card.md")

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


@dataclass(frozen=True)
class Release:
    # A zip, or the commit and folder of the repository that the registry points to.
    content: bytes | Source
    revision: str
    warnings: tuple[str, ...]


async def release(remote: Remote, source: Source, revision: str, report: Report) -> Release:
    """At `revision`, which an earlier release gave, or else as the source says."""
    owner, slug = source.url.split("/")[-2:]
    api, query = f"{remote.clawhub}/api/v1", {"ownerHandle": owner}
    missing = NotFound(f"ClawHub has no @{owner}/{slug}, or not in that version. Check its page.")

    async def get(path: str, max_bytes: int, **more: str) -> bytes:
        try:
            url = f"{api}/{path}?{urlencode(query | more)}"
            return (await remote.get(url, max_bytes, report)).body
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
        return Release(data, version, warnings)
    handoff = _read(_Handoff, data)
    commit, path = commit or handoff.commit, checked_path(handoff.path)
    repository = replace(parse_source(handoff.repo), kind="git", ref=commit, path=path)
    return Release(repository, commit, warnings)


def _read(model: type[T], data: bytes) -> T:
    try:
        return model.model_validate(read_json(data))
    except ValueError:
        raise InvalidInput(
            "ClawHub's answer can't be read. Check skills.clawhub_url, or upgrade aidaemon."
        ) from None
