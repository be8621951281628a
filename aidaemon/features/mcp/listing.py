"""What a server says of its tools, kept on disk so that offering them starts nothing."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, SecretStr, TypeAdapter

from aidaemon.config.schema import McpSettings
from aidaemon.core.files import write_atomically

log = logging.getLogger(__name__)


class Definition(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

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
        try:
            return TypeAdapter(list[Definition]).validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            return []

    def write(self, definitions: list[Definition]) -> None:
        text = json.dumps([definition.model_dump() for definition in definitions])
        try:
            write_atomically(self._path, text.encode(), 0o600)
        except OSError as error:
            log.warning("Can't save %s: %s. Check the state folder.", self._path, error.strerror)
