"""config.yaml, .env and auth.json, which every other part depends on."""

import json
import os
import re
from pathlib import Path
from typing import Any

import yaml

from aidaemon.core.errors import InvalidInput
from aidaemon.core.secrets import LONG_CHARS
from aidaemon.features.moving.found import Found
from aidaemon.features.moving.hiding import secrets_in, secrets_in_damaged
from aidaemon.features.moving.reading import map_texts, read_dotenv, read_text

NEWER = "It is in a newer format than is known here. What was understood comes; check it."
_CONFIG_VERSION = 33
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]+)\}")


class Home:
    def __init__(self, folder: Path, found: Found) -> None:
        self.folder = folder
        self.env: dict[str, str] = {}
        self.auth: dict[str, Any] = {}
        self._config: dict[str, Any] = {}
        self._used = {"_config_version"}
        with found.reading("file", ".env"):
            self.env = read_dotenv(folder / ".env")
        with found.reading("file", "auth.json"):
            self.auth = dict(self.json("auth.json"))
        text, self.is_damaged = "", True
        with found.reading("file", "config.yaml"):
            self._config = dict(_yaml(text := read_text(folder / "config.yaml")))
            self.is_damaged = False
            if self._config.get("_config_version", 0) > _CONFIG_VERSION:
                found.leave("file", "config.yaml", NEWER)
        if self.is_damaged:
            found.secrets += secrets_in_damaged(text)
        # A short value under a key such as voice.record_key is no secret.
        in_config = (value for value in secrets_in(self._config) if len(value) >= LONG_CHARS)
        found.secrets += [*secrets_in([self.env, self.auth]), *in_config]

    def json(self, path: str) -> Any:
        # Hermes too puts up with line breaks inside strings.
        return json.loads(read_text(self.folder / path) or "{}", strict=False)

    def get(self, key: str) -> Any:
        """From config.yaml, with the variables of .env filled in. Others stay as ${NAME}."""
        self._used.add(key)
        return map_texts(self._expanded, self._config.get(key))

    def table(self, key: str) -> dict[str, Any]:
        return table(self.get(key))

    def variable(self, *names: str) -> str:
        """The first that .env sets."""
        name = next((name for name in names if name in self.env), "")
        self._used.add(name)
        return self.env.get(name, "").strip()

    def key(self, *names: str) -> str:
        """Hermes also takes keys from its environment. Such a one stays there."""
        outside = (f"${{{name}}}" for name in names if os.environ.get(name))
        return self.variable(*names) or next(outside, "")

    def unused_secrets(self) -> list[str]:
        secret = (name for name, value in self.env.items() if any(secrets_in(value, name)))
        return [name for name in secret if name not in self._used]

    def unused_keys(self) -> list[str]:
        return [str(key) for key, value in self._config.items() if value and key not in self._used]

    def _expanded(self, text: str) -> str:
        return _VARIABLE.sub(lambda name: self.variable(name[1]) or f"${{{name[1]}}}", text)


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[str]:
    """Hermes takes a list, or one text with commas."""
    items = value if isinstance(value, list) else str(value or "").split(",")
    return [text for item in items if (text := str(item).strip())]


def is_on(value: object) -> bool:
    return str(value).strip().lower() in ("true", "1", "yes", "on")


def _yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        # Its own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        where = f", at line {mark.line + 1}" if mark else ""
        raise InvalidInput(f"It is not valid YAML{where}. Mend it, and import again.") from None
