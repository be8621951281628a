"""Finds the plugins that are installed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import EntryPoint, entry_points

log = logging.getLogger(__name__)

FEATURES, TOOLS = "aidaemon.features", "aidaemon.tools"


@contextmanager
def left_out_if_broken(entry: EntryPoint) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:  # noqa: BLE001 (a plugin is anybody's code)
        log.warning(
            "The plugin %s is left out (%s: %s). Mend or uninstall the package %s.",
            *(entry.value, type(error).__name__, error, entry.dist and entry.dist.name),
        )


def installed() -> list[EntryPoint]:
    try:
        known = entry_points()
    except (TypeError, ValueError) as error:
        log.warning("No plugins: a package's entry_points.txt is damaged (%s). Mend it.", error)
        return []
    found = [*known.select(group=FEATURES), *known.select(group=TOOLS)]
    return sorted(found, key=lambda entry: (entry.name, entry.value))
