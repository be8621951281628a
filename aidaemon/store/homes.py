"""The lasting HOME of each skill, one for each person or group that uses it."""

import hashlib
from pathlib import Path

FOLDER = "homes"
_CACHES = (".cache", ".npm")


def home_of(state_dir: Path, skill_key: str, scope: str) -> Path:
    """The key is empty for commands that run for no skill. The folder may not exist yet."""
    return homes_of(state_dir, scope) / _name(skill_key)


def homes_of(state_dir: Path, scope: str) -> Path:
    return state_dir / FOLDER / _name(scope)


def set_aside(state_dir: Path, skill_key: str, target: Path) -> None:
    for home in (state_dir / FOLDER).glob(f"*/{_name(skill_key)}"):
        target.mkdir(parents=True, exist_ok=True)
        # A job may have locked it, and a folder that moves must be writable.
        home.chmod(0o700)
        home.rename(target / home.parent.name)


def is_cache(folder: Path, path: Path) -> bool:
    """Whether it is one of those at the top of a home. `folder` holds all homes."""
    return path.name in _CACHES and path.parent.parent.parent == folder


def _name(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
