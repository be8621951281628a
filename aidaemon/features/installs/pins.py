"""Holding the library to its lockfile: finding what differs, and fetching what is missing."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from aidaemon.core.errors import AidaemonError, Conflict, NotFound
from aidaemon.core.people import Actor
from aidaemon.engine.feed import Report
from aidaemon.engine.skills import SKILLS_ARE_OFF
from aidaemon.features.installs.review import Finding, Review
from aidaemon.features.installs.staging import Staging
from aidaemon.skills import lockfile
from aidaemon.skills.folders import hash_of, hashes, read_folder
from aidaemon.skills.hidden import label
from aidaemon.skills.library import Library
from aidaemon.skills.lockfile import Location, Pin
from aidaemon.skills.skill import PLUGIN_FOLDER, slugify

if TYPE_CHECKING:
    from aidaemon.features.installs.fetch.downloader import Downloader


@dataclass(frozen=True)
class PinStatus:
    name: str
    status: Literal["ok", "changed", "missing", "waiting", "installed", "failed"]
    source: str
    details: tuple[str, ...] = ()
    # Of one that is waiting to be confirmed.
    review: Review | None = None


@dataclass(frozen=True)
class Pins:
    library: Library
    downloader: Callable[[Report], "Downloader"]
    staging: Staging

    async def verify(self, actor: Actor, name: str = "") -> list[PinStatus]:
        require_skills(actor, self.library)
        pins = await self.library.installed.pins()
        if name:
            skill = (await self.library.catalog()).find(name)
            slug = skill.header.slug if skill else slugify(name)
            if slug not in pins:
                raise NotFound(f"{name} is not in the lockfile. Only installed skills are.")
            pins = {slug: pins[slug]}
        return [await self._status(slug, pin) for slug, pin in sorted(pins.items())]

    async def sync(self, actor: Actor, report: Report, file: str = "") -> list[PinStatus]:
        """A lockfile may be anyone's, so files that this library never held wait for a review."""
        require_skills(actor, self.library)
        path = Path(file) if file else self.library.installed.lockfile
        if not await asyncio.to_thread(path.is_file):
            raise NotFound(f"There is no lockfile at {path}. Copy one there, or name one.")
        results = []
        for slug, pin in sorted((await asyncio.to_thread(lockfile.read, path)).items()):
            try:
                results.append(await self._synced(actor, slug, pin, report))
            except AidaemonError as error:
                results.append(PinStatus(slug, "failed", str(pin.source), (str(error),)))
        return results

    async def _status(self, slug: str, pin: Pin) -> PinStatus:
        if not (folder := await self._folder(slug)).exists():
            return PinStatus(slug, "missing", str(pin.source), ("`skills sync` fetches it.",))
        try:
            changes = await asyncio.to_thread(lambda: pin.changes(read_folder(folder)))
        except AidaemonError as error:
            changes = [str(error)]
        return PinStatus(slug, "changed" if changes else "ok", str(pin.source), tuple(changes))

    async def _synced(self, actor: Actor, slug: str, pin: Pin, report: Report) -> PinStatus:
        found, installed = await self._status(slug, pin), self.library.installed
        if found.status == "ok" and (await installed.pins()).get(slug) == pin:
            return found
        old, over = None, ""
        if found.status != "missing":
            over = hash_of(old := await asyncio.to_thread(read_folder, await self._folder(slug)))
            # Files that some pin describes hold nobody's edits, so they can give way.
            if over != pin.hash and not await installed.as_installed(slug, over):
                return replace(found, status="changed")
        commit = pin.revision if pin.source.kind in ("git", "clawhub") else ""
        got = await self.downloader(report).package(pin.source, name=slug, commit=commit)
        if not isinstance(got, list):
            # A pin brings no more of a plugin than it lists.
            extra = {p for p in got.files if p.startswith(f"{PLUGIN_FOLDER}/")} - {*pin.files}
            got = replace(got, files={p: data for p, data in got.files.items() if p not in extra})
        if isinstance(got, list) or hash_of(got.files) != pin.hash:
            raise Conflict(
                "Its source no longer has the pinned files. Add it anew, to review them."
            )
        if slugify(got.skill.name) != slug or hashes(got.files) != pin.files:
            raise Conflict("Its entry doesn't describe the pinned files. Mend the lockfile.")
        if await installed.as_installed(slug, pin.hash):
            await self.library.install(slug, got.files, pin, actor.person, over)
            return PinStatus(slug, "installed", str(pin.source))
        notes = []
        if (other := (await self.library.catalog()).find(slug)) and other.source != "library":
            message = label(f"It would hide the {other.source} skill {other.name}.", 200)
            notes.append(Finding("warn", "shadows", message))
        review = await self.staging.add(got, report, old=old, notes=notes, pin=pin)
        return PinStatus(slug, "waiting", str(pin.source), review=review)

    async def _folder(self, slug: str) -> Path:
        skill = (await self.library.catalog()).find(slug)
        if skill and skill.source == "library" and skill.header.slug == slug and skill.folder:
            return skill.folder
        return self.library.folder / slug


async def installed_from(library: Library) -> dict[Location, str]:
    """Skills' names by their sources. A pin outlasts a skill deleted by hand."""
    pins, catalog = await library.installed.pins(), await library.catalog()
    return {
        pin.source: skill.name
        for slug, pin in pins.items()
        if (skill := catalog.find(slug)) and skill.source == "library"
    }


def require_skills(actor: Actor, library: Library) -> None:
    actor.require_owner("install skills")
    if not library.enabled:
        raise Conflict(SKILLS_ARE_OFF)
