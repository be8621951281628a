"""Where a download waits for the owner's answer, across restarts."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

from pydantic import ValidationError

from aidaemon.core import trees
from aidaemon.core.errors import Conflict, InvalidInput, StorageError
from aidaemon.core.files import write_atomically
from aidaemon.skills.install.files import Files, hash_of, pack, unpack
from aidaemon.skills.install.lockfile import Pin
from aidaemon.skills.install.review import Review
from aidaemon.store import codec


@dataclass(frozen=True)
class Staged:
    slug: str
    review: Review
    pin: Pin


@dataclass(frozen=True)
class Staging:
    folder: Path
    keep_secs: float

    def save(self, staged: Staged, files: Files) -> None:
        self.sweep()
        ticket = staged.review.ticket
        try:
            write_atomically(self._file(ticket, "zip"), pack(files), 0o600)
            write_atomically(self._file(ticket, "json"), codec.dump(Staged, staged).encode(), 0o600)
        except OSError as error:
            raise StorageError(
                f"{self.folder} can't be written: {error.strerror}. Check that the disk has room."
            ) from error

    def get(self, ticket: str) -> Staged | None:
        with suppress(OSError, ValidationError):
            return codec.load(Staged, self._file(ticket, "json").read_text("utf-8"))
        return None

    def files(self, review: Review) -> Files:
        with suppress(OSError, BadZipFile):
            files = unpack(self._file(review.ticket, "zip").read_bytes())
            if hash_of(files) == review.hash:
                return files
        self.discard(review.ticket)
        raise Conflict("The staged files are not those that were reviewed. Start again.")

    def discard(self, ticket: str) -> None:
        for ending in ("json", "zip"):
            self._file(ticket, ending).unlink(missing_ok=True)

    def sweep(self) -> None:
        """Of what nobody answered, and of what a killed download left."""
        for path in self.folder.glob("*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime <= self.keep_secs:
                    continue
                if path.is_dir():
                    trees.remove(path)
                else:
                    path.unlink()

    def _file(self, ticket: str, ending: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{8,64}", ticket):
            raise InvalidInput("That is not a ticket. Use the one in the review.")
        return self.folder / f"{ticket}.{ending}"
