"""The whole config: the daemon's own sections, and one for each chat platform."""

import os
from functools import cache
from pkgutil import resolve_name
from typing import Any

from pydantic import create_model

from aidaemon.channels import PLATFORMS
from aidaemon.config.load import Config, read_config
from aidaemon.config.schema import Settings
from aidaemon.config.values import OPTIONAL


def schema() -> type[Settings]:
    return _with_sections(**PLATFORMS)


@cache
def _with_sections(**paths: str) -> type[Settings]:
    fields: dict[str, Any] = {name: (resolve_name(at), OPTIONAL) for name, at in paths.items()}
    return create_model("Settings", __base__=Settings, **fields)


def load_config(path: str | os.PathLike[str] | None = None) -> Config:
    """Read the named file, else the first one in the usual places, else use the defaults."""
    return read_config(path, schema())
