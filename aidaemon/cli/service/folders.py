"""What the daemon writes, and so what a hardened unit has to leave open."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from aidaemon.config.load import Config
from aidaemon.config.variables import environment_file, own_credentials
from aidaemon.ui.findings import Finding

# PrivateTmp= puts empty ones in their place, whatever ReadWritePaths= says.
TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
_MISSING = (
    "Create it if it is missing, and run `aidaemon service install` again. The unit for an account "
    "of its own hides /home and /tmp."
)


def own(config: Config) -> list[Path]:
    """Those that are made if they are missing."""
    return _outermost([config.state_dir, config.cache_dir, config.library_dir])


def writable(config: Config) -> list[Path]:
    return _outermost([*_written(config), *(TEMPORARY if shares_tmp(config) else ())])


def shares_tmp(config: Config) -> bool:
    """Whether something that the daemon needs would be hidden by a /tmp of its own."""
    needed = [*_written(config), Path(sys.prefix), Path(__file__), config.path]
    return any(path.resolve().is_relative_to(tmp) for path in needed if path for tmp in TEMPORARY)


def _written(config: Config) -> list[Path]:
    projects = [project.path for project in config.settings.projects.values()]
    persona = [] if _would_open_home(config) else [_persona_folder(config)]
    return [*own(config), *projects, *persona]


def kept_read_only(config: Config) -> list[Path]:
    """What the daemon obeys, where that lies in a folder which is opened for another reason."""
    obeyed = [
        path.resolve() for path in (config.path, environment_file(), own_credentials()) if path
    ]
    return [path for path in obeyed if any(map(path.is_relative_to, writable(config)))]


async def check(config: Config) -> AsyncIterator[Finding]:
    """In the service itself, so that drop-ins and all else that confines it count."""
    for message in await asyncio.to_thread(lambda: [*_closed(config)]):
        yield Finding("service", "warning", message)


def _closed(config: Config) -> Iterator[str]:
    fix = "Run `aidaemon service install` again, or add it to the unit's ReadWritePaths="
    folders = {f"projects.{name}.path": one.path for name, one in config.settings.projects.items()}
    folders |= {"skills.dir": config.library_dir, "the cache": config.cache_dir}
    folders["daemon.persona"] = _persona_folder(config)
    for key, folder in folders.items():
        # One that is missing would be made in the nearest that is there.
        nearest = next(filter(os.path.exists, (folder, *folder.parents)))
        if nearest != folder and key.startswith("projects."):
            yield f"It can't find {folder} ({key}). {_MISSING}"
        elif not os.access(nearest, os.W_OK):
            at_home = key == "daemon.persona" and _would_open_home(config)
            advice = "Move the persona to a folder of its own" if at_home else fix
            yield f"It can't write {folder} ({key}). {advice}, and check who owns it."


def _persona_folder(config: Config) -> Path:
    """Saving replaces the file, which takes its folder."""
    return config.persona_file.resolve().parent


def _would_open_home(config: Config) -> bool:
    return Path.home().resolve().is_relative_to(_persona_folder(config))


def _outermost(folders: list[Path]) -> list[Path]:
    """One within another is left out: as a mount of its own, renames out of it would fail."""
    real = dict.fromkeys(folder.resolve() for folder in folders)
    return [folder for folder in real if real.keys().isdisjoint(folder.parents)]
