"""The configs that their user has agreed to obey, each by its path and content."""

import hashlib
import os
from pathlib import Path

import platformdirs

from aidaemon.core.errors import ConfigError
from aidaemon.core.files import write_atomically

RISK = "A config can send your keys to any address, run programs and turn the sandbox off."


class Untrusted(ConfigError):
    def __init__(self, file: Path, text: str) -> None:
        state = "has changed since you trusted it" if _recorded(file) else "is not trusted yet"
        self.file, self.text, self.cause = file, text, f"{file} {state}. {RISK}"
        super().__init__(
            f"{self.cause} Read it, and if it is yours run `aidaemon trust` in that folder."
        )


def records() -> Path:
    """No config can move it, and no job can write to it."""
    return platformdirs.user_config_path("aidaemon") / "trusted"


def require(file: Path, text: str) -> None:
    if _recorded(file) != _digest(text):
        raise Untrusted(file, text)


def record(file: Path, text: str) -> None:
    try:
        write_atomically(_record_of(file), _digest(text), 0o600)
    except OSError as error:
        raise ConfigError(
            f"{records()} can't be written: {error.strerror}. Name the file with --config instead."
        ) from None


def _recorded(file: Path) -> bytes | None:
    try:
        return _record_of(file).read_bytes()
    except OSError:
        return None


def _record_of(file: Path) -> Path:
    # A link to a trusted file is not that file: relative paths start at the link's folder.
    return records() / hashlib.sha256(os.fsencode(file.parent.resolve() / file.name)).hexdigest()


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).hexdigest().encode()
