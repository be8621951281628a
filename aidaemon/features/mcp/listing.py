"""What a server says of its tools, kept on disk so that offering them starts nothing."""

import hashlib
import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from aidaemon.config.schema import McpSettings
from aidaemon.core import codec
from aidaemon.core.files import write_atomically

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Definition:
    name: str
    description: str
    parameters: dict[str, Any]
    read_only: bool


def digest(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=SecretStr.get_secret_value)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class SavedListing:
    def __init__(self, state_dir: Path, settings: McpSettings) -> None:
        key = digest(settings.model_dump(exclude={"approval", "timeout_secs"}))
        self._path = state_dir / "mcp" / f"{key}.json"

    def read(self) -> list[Definition]:
        return codec.read(list[Definition], self._path) or []

    def write(self, definitions: list[Definition]) -> None:
        try:
            write_atomically(self._path, json.dumps(definitions, default=vars).encode(), 0o600)
        except OSError as error:
            log.warning("Can't save %s: %s. Check the state folder.", self._path, error.strerror)
