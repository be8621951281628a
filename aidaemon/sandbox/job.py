"""What is to be run, with what it may reach, and how it ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Job:
    argv: Sequence[str]
    # The working folder, and the one place where writes last. Paths are the same inside.
    workspace: Path
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    # Programs on the daemon's PATH that must be runnable, wherever they are installed.
    programs: Sequence[str] = ()
    # Added to a minimal environment. The daemon's own is never passed on.
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    # No confinement, but the same limits.
    on_host: bool = False


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    stdout: str
    stderr: str
    # A sentence that names the limit which ended the job, if one did.
    stopped: str = ""
