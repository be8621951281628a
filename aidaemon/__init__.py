"""A self-hosted assistant that picks the right skills for every message.

Only the names exported here are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aidaemon.core.errors import AidaemonError
    from aidaemon.daemon import Daemon
    from aidaemon.settings import load_config

__all__ = ["AidaemonError", "Daemon", "load_config"]

# Imported on first use, so that a quick command doesn't load the whole daemon.
_MODULES = {"AidaemonError": "core.errors", "Daemon": "daemon", "load_config": "settings"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'aidaemon' has no attribute {name!r}")
    return getattr(import_module(f"aidaemon.{_MODULES[name]}"), name)
