"""The secrets that the owner has set for skills: one private file, which no backup holds."""

import fcntl
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aidaemon.core.errors import StorageError
from aidaemon.core.files import write_atomically
from aidaemon.core.secrets import Redactor, is_secret
from aidaemon.skills.skill import Skill

log = logging.getLogger(__name__)

FILE_NAME = "secrets.json"

# Values by name, for each box.
Boxes = dict[str, dict[str, str]]


def box_for(slug: str, source: str = "library", project: str = "") -> str:
    """A namesake from another source or project has another box."""
    return f"project:{project}/{slug}" if project else f"{source}/{slug}"


def key_of(skill: Skill) -> str:
    """Its secrets, homes, packages and hosts are kept under this."""
    return box_for(skill.header.slug, skill.source, skill.project)


class Vault:
    def __init__(self, state_dir: Path) -> None:
        self._file = state_dir / FILE_NAME
        self._redactors: list[Redactor] = []
        # Replaced and never changed, since other threads read it.
        self.boxes: Boxes = {}
        try:
            self.boxes = self._read()
        except StorageError as error:
            log.warning("%s", error)

    @property
    def secrets(self) -> list[str]:
        """Without mere settings, whose values are also ordinary words."""
        pairs = (pair for box in self.boxes.values() for pair in box.items())
        values = [value for name, value in pairs if is_secret(name, value)]
        return [*values, *(value.removeprefix("Bearer ") for value in values)]

    def teach(self, redactor: Redactor) -> None:
        """Those that are stored, and those that will be."""
        self._redactors.append(redactor)
        redactor.add(*self.secrets)

    def set(self, box: str, name: str, value: str) -> None:
        with self._changing() as boxes:
            boxes.setdefault(box, {})[name] = value

    def remove(self, box: str, name: str) -> None:
        with self._changing() as boxes:
            boxes.get(box, {}).pop(name, None)

    def empty(self, box: str) -> None:
        if box in self.boxes:
            with self._changing() as boxes:
                boxes.pop(box, None)

    @contextmanager
    def _changing(self) -> Iterator[Boxes]:
        """Under a lock, since two commands may work at once when no daemon runs."""
        try:
            with self._file.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield (boxes := self._read())
                boxes = {box: values for box, values in boxes.items() if values}
                if self._file.exists():
                    self._file.chmod(0o600)
                write_atomically(self._file, json.dumps(boxes, indent=1).encode(), 0o600)
                self.boxes = boxes
                for redactor in self._redactors:
                    redactor.add(*self.secrets)
        except OSError as error:
            raise StorageError(
                f"{self._file} can't be written: {error.strerror}. Check that the disk has room "
                "and that this user can write there."
            ) from error

    def _read(self) -> Boxes:
        try:
            stored = json.loads(self._file.read_bytes())
            return {box: {k: str(v) for k, v in values.items()} for box, values in stored.items()}
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, AttributeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is damaged"
            # Not from the error, which holds the file's text.
            raise StorageError(
                f"{self._file} can't be read: {cause}. Mend it, or delete it and set the secrets "
                "again."
            ) from None
