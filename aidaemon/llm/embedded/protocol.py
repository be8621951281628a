"""What the daemon and its child say to each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Launch:
    """The daemon's only message. Everything else is sent by the child."""

    cache_dir: Path
    model_path: Path | None
    threads: int | None
    context_tokens: int


@dataclass(frozen=True)
class Downloading:
    name: str
    done_bytes: int
    total_bytes: int


@dataclass(frozen=True)
class Served:
    """The fields of a `Server` that are known only once it runs."""

    base_url: str
    api_key: str = field(repr=False)
    primary: str
    context_tokens: int
    calls_tools: bool = False
    small: bool = False


# Tells the user how the start is getting on.
Report = Callable[[str | Downloading], None]
