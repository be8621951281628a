"""Where a download waits for the owner's answer, across restarts."""

import asyncio
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

from aidaemon.core import codec, trees
from aidaemon.core.errors import Conflict, InvalidInput, NotFound, StorageError
from aidaemon.core.files import write_atomically
from aidaemon.engine.feed import Report
from aidaemon.features.installs.offers import Choice, Entry
from aidaemon.features.installs.review import Finding, Review
from aidaemon.skills.folders import Files, hash_of, hashes, pack, unpack
from aidaemon.skills.library import Library
from aidaemon.skills.lockfile import Pin
from aidaemon.skills.skill import slugify

if TYPE_CHECKING:
    from aidaemon.features.installs.fetch.package import Download


@dataclass(frozen=True)
class Staged:
    slug: str
    review: Review
    pin: Pin


@dataclass(frozen=True)
class Staging:
    folder: Path
    keep_secs: float
    library: Library

    async def add(
        self,
        package: "Download",
        report: Report,
        ticket: str = "",
        entry: Entry | None = None,
        *,
        listed: Sequence[str] = (),
        old: Files | None = None,
        notes: Sequence[Finding] = (),
        pin: Pin | None = None,
    ) -> Review:
        """Review and keep it. `listed` are the registries' names, and `old` what it replaces."""
        report("Scanning")
        catalog, ticket = await self.library.catalog(), ticket or secrets.token_hex(16)
        names = [] if old else [*listed, *(skill.name for skill in catalog.skills)]

        def stage() -> Review:
            from aidaemon.features.installs.reviewer import review_of

            review = review_of(package, ticket, entry, names, old, self.library.machine)
            review.findings.extend(notes)
            where = (entry.registry, entry.name) if entry else ("", "")
            own = Pin(package.source, package.revision, review.hash, hashes(package.files), *where)
            self._save(Staged(slugify(package.skill.name), review, pin or own), package.files)
            return review

        return await asyncio.to_thread(stage)

    def get(self, ticket: str) -> Staged | None:
        return codec.read(Staged, self._file(ticket, "json"))

    def open(self, ticket: str) -> tuple[Staged, Files]:
        if not (staged := self.get(ticket)):
            raise NotFound("Nothing is staged under that ticket any more. Start again.")
        with suppress(OSError, BadZipFile):
            files = unpack(self._file(ticket, "zip").read_bytes())
            if hash_of(files) == staged.review.hash:
                return staged, files
        self.discard(ticket)
        raise Conflict("The staged files are not those that were reviewed. Start again.")

    def discard(self, ticket: str) -> None:
        for ending in ("json", "zip"):
            self._file(ticket, ending).unlink(missing_ok=True)

    def keep_choice(self, choice: Choice) -> str:
        ticket = secrets.token_hex(16)
        self._write(ticket, choice=codec.dump(Choice, choice).encode())
        return ticket

    def choice(self, ticket: str) -> Choice | None:
        return codec.read(Choice, self._file(ticket, "choice"))

    def _save(self, staged: Staged, files: Files) -> None:
        self._write(staged.review.ticket, zip=pack(files), json=codec.dump(Staged, staged).encode())

    def _write(self, ticket: str, **by_ending: bytes) -> None:
        self._sweep()
        try:
            for ending, data in by_ending.items():
                write_atomically(self._file(ticket, ending), data, 0o600)
        except OSError as error:
            raise StorageError(
                f"{self.folder} can't be written: {error.strerror}. Check that the disk has room."
            ) from error

    def _sweep(self) -> None:
        """Of what nobody answered, and of what a killed download left."""
        for path in self.folder.glob("*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > self.keep_secs:
                    trees.remove(path)

    def _file(self, ticket: str, ending: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{8,64}", ticket):
            raise InvalidInput("That is not a ticket. Use the one in the review.")
        return self.folder / f"{ticket}.{ending}"
