"""Holding the library to its lockfile: finding what differs, and fetching what is missing."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aidaemon.core.errors import AidaemonError, Conflict, Forbidden, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.text import clip, fenced
from aidaemon.skills.install import lockfile
from aidaemon.skills.install.fetching import Fetching
from aidaemon.skills.install.files import Files, differences, hash_of, hashes, read_folder
from aidaemon.skills.install.lockfile import Pin
from aidaemon.skills.install.remote import Report, silent
from aidaemon.skills.install.review import diff
from aidaemon.skills.install.scanner import scan
from aidaemon.skills.library import Library
from aidaemon.skills.skill import Skill, slugify

_MAX_DIFF_CHARS = 3000


@dataclass(frozen=True)
class Standing:
    name: str
    status: Literal["ok", "changed", "missing", "installed", "failed"]
    source: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pins:
    library: Library
    fetching: Callable[[Report], Fetching]

    async def verify(self, actor: Actor, name: str = "") -> list[Standing]:
        require_skills(actor, self.library)
        pins = await self.library.shelf.pins()
        if name:
            skill = (await self.library.catalog()).find(name)
            slug = skill.header.slug if skill else slugify(name)
            if slug not in pins:
                raise NotFound(f"{name} is not in the lockfile. Only installed skills are.")
            pins = {slug: pins[slug]}
        return [await self._standing(slug, pin) for slug, pin in sorted(pins.items())]

    async def sync(self, actor: Actor, file: str = "", report: Report = silent) -> list[Standing]:
        """Nothing is asked, since only the bytes that were once approved are taken."""
        require_skills(actor, self.library)
        path = Path(file) if file else self.library.shelf.lockfile
        if not await asyncio.to_thread(path.is_file):
            raise NotFound(f"There is no lockfile at {path}. Copy one there, or name one.")
        results = []
        for slug, pin in sorted((await asyncio.to_thread(lockfile.read, path)).items()):
            try:
                results.append(await self._synced(actor, slug, pin, report))
            except AidaemonError as error:
                results.append(Standing(slug, "failed", str(pin.source), (str(error),)))
        return results

    async def _standing(self, slug: str, pin: Pin) -> Standing:
        if not (folder := await self._folder(slug)).exists():
            return Standing(slug, "missing", str(pin.source), ("`skills sync` fetches it.",))
        try:
            changes = await asyncio.to_thread(lockfile.changes, pin, folder)
        except AidaemonError as error:
            changes = [str(error)]
        return Standing(slug, "changed" if changes else "ok", str(pin.source), tuple(changes))

    async def _synced(self, actor: Actor, slug: str, pin: Pin, report: Report) -> Standing:
        standing, over = await self._standing(slug, pin), ""
        if standing.status == "ok" and (await self.library.shelf.pins()).get(slug) == pin:
            return standing
        if standing.status != "missing":
            over = hash_of(await asyncio.to_thread(read_folder, await self._folder(slug)))
            # Files that some pin describes hold nobody's edits, so they can give way.
            if over != pin.hash and not await self.library.shelf.pinned(slug, over):
                return standing
        commit = pin.revision if pin.source.kind == "git" else ""
        got = await self.fetching(report).package(pin.source, name=slug, commit=commit)
        if isinstance(got, list) or hash_of(got.files) != pin.hash:
            raise Conflict(
                "Its source no longer has the pinned files. Add it anew, to review them."
            )
        if slugify(got.skill.name) != slug:
            raise Conflict("The pinned files are those of another skill. Mend the lockfile.")
        findings = [] if pin.overridden else await asyncio.to_thread(scan, got.files)
        if any(finding.level == "block" for finding in findings):
            raise Forbidden("It has findings that block. Add it anew, to review them.")
        await self.library.install(slug, got.files, pin, actor.person, over)
        return Standing(slug, "installed", str(pin.source))

    async def _folder(self, slug: str) -> Path:
        skill = (await self.library.catalog()).find(slug)
        if skill and skill.source == "library" and skill.header.slug == slug and skill.folder:
            return skill.folder
        return self.library.folder / slug


def require_skills(actor: Actor, library: Library) -> None:
    actor.require_owner("install skills")
    if not library.enabled:
        raise Conflict("Skills are off. Set enabled = true under [skills] to use them.")


async def local_edits(library: Library, skill: Skill, pin: Pin, now: Files) -> str:
    """Why an update stops."""
    changes = clip(", ".join(differences(pin.files, hashes(now))), 500)
    text = (
        f"{skill.name} was edited after it was installed: {changes}. Nothing was changed. "
        f"`aidaemon skills update {skill.header.slug} --force` replaces the edits, and keeps them "
        "as a revision."
    )
    if installed := await library.shelf.pinned(skill.header.slug, pin.hash):
        edits = await asyncio.to_thread(diff, (await library.shelf.kept(installed))[0], now)
        text += f"\n\n{fenced(clip(edits, _MAX_DIFF_CHARS))}"
    return text
