"""Reads another program's files while it may be running, and writes nothing beside them."""

import io
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import SecretStr

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import Conflict, TooLarge
from aidaemon.core.secrets import is_secret

_MAX_TEXT_BYTES = 20_000_000
_TRIES = 5
_WAL_HEADER_BYTES = 32


def read_text(file: Path) -> str:
    """Empty if there is no such file."""
    if not file.is_file():
        return ""
    if file.stat().st_size > _MAX_TEXT_BYTES:
        raise TooLarge("It is over 20 MB, which is too large for what it should hold.")
    return decode_text(file.read_bytes())


def read_dotenv(file: Path) -> dict[str, str]:
    """Without the empty ones, and with each ${NAME} as it was written."""
    values = dotenv_values(stream=io.StringIO(read_text(file)), interpolate=False)
    return {name: value for name, value in values.items() if value}


def map_texts(change: Callable[[str], str], value: Any) -> Any:
    """A config with each of its texts changed, at any depth. Keys stay."""
    if isinstance(value, dict):
        return {key: map_texts(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(change, item) for item in value]
    return change(value) if isinstance(value, str) else value


def with_secrets(values: Mapping[str, object]) -> dict[str, str | SecretStr]:
    """Variables or headers, with all that is not evidently a setting marked as a secret."""
    texts = {str(name): str(value) for name, value in values.items()}
    return {name: SecretStr(v) if is_secret(name, v) else v for name, v in texts.items()}


@contextmanager
def database(file: Path) -> Iterator[sqlite3.Connection]:
    """A private copy, with rows by name.

    Even a read-only connection writes a -shm file, and an immutable one misses what is in the log.
    """
    with tempfile.TemporaryDirectory(prefix="aidaemon-") as folder:
        copy = Path(folder) / "copy.db"
        if not any(_copied_whole(file.resolve(), copy) for _ in range(_TRIES)):
            raise Conflict("It keeps changing. Stop the program that uses it, and import again.")
        with closing(sqlite3.connect(copy)) as db:
            db.row_factory = sqlite3.Row
            db.text_factory = lambda data: data.decode(errors="replace")
            yield db


def _copied_whole(file: Path, copy: Path) -> bool:
    before = _state(file)
    shutil.copyfile(file, copy)
    for suffix in ("-wal", "-journal"):
        Path(f"{copy}{suffix}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{file}{suffix}", f"{copy}{suffix}")
    return _state(file) == before


def _state(file: Path) -> tuple[int, int, bytes]:
    """A log that only grows does no harm. A checkpoint does, and so does a log that starts anew."""
    info, header = file.stat(), b""
    with suppress(FileNotFoundError), Path(f"{file}-wal").open("rb") as log:
        header = log.read(_WAL_HEADER_BYTES)
    return info.st_mtime_ns, info.st_size, header
