"""What is to be run, with what it may reach, and how it ended."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.core.repository import FILES_DIR, Repository
from aidaemon.sandbox.gate import Gate
from aidaemon.sandbox.porter import Porter

MB = 1024 * 1024


@contextmanager
def making(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AidaemonError(
            f"Cannot make {folder}: {error.strerror}. Check its permissions and the free space."
        ) from error


@dataclass(frozen=True)
class Share:
    """The folders that count against whoever a job runs for."""

    # Those that it writes to, each as "workspace", "home" or "packages".
    own: Mapping[Path, str] = field(default_factory=dict)
    # In bytes, as the job starts. For a member, of their other folders too.
    sizes: Mapping[Path, int] = field(default_factory=dict)
    # The most that a member's may take together.
    total: int | None = None

    @property
    def reserves(self) -> int:
        """Members leave a second one, for the owners."""
        return 1 if self.total is None else 2


@dataclass(frozen=True)
class Job:
    argv: Sequence[str]
    # The working folder. Paths are the same inside.
    workspace: Path
    # Without one, HOME is removed after the job.
    home: Path | None = None
    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    # Within those, what it must not see.
    hidden: Sequence[Path] = ()
    # Programs on the daemon's PATH that must be runnable, wherever they are installed.
    programs: Sequence[str] = ()
    # Folders that come first on its PATH.
    path: Sequence[Path] = ()
    # Second names for readable folders. Only bubblewrap can give them.
    aliases: Mapping[Path, Path] = field(default_factory=dict)
    # Added to a minimal environment. The daemon's own is never passed on.
    env: Mapping[str, str] = field(default_factory=dict)
    # Without `network` it lets nothing through, and only learns which names were looked up.
    gate: Gate | None = None
    network: bool = False
    # Whether "localhost" is the machine, through the gate, and not the job itself.
    proxied_loopback: bool = False
    # The roots that it trusts in place of the machine's, as PEM.
    certificates: bytes = b""
    # In place of those under [sandbox], by their names there.
    limits: Mapping[str, float] = field(default_factory=dict)
    share: Share = field(default_factory=Share)
    # Is given its output as it comes.
    on_output: Callable[[str], None] | None = None
    # With a gate and under bubblewrap, is given a porter, which must be told to let it start.
    on_porter: Callable[[Porter], None] | None = None
    # It takes none of the places, since it may hold one for hours. Its caller keeps the count.
    background: bool = False
    # No confinement and the user's own HOME, but the same limits.
    on_host: bool = False
    # No sandbox works, and an owner has agreed to this one run. It keeps its own HOME.
    unconfined: bool = False
    # The project that it works in or reads. `Sandbox.weakness` says if its limits won't hold.
    repository: Repository | None = None

    def moved_into(self, repository: Repository) -> "Job":
        """Its former workspace stays writable, at $FILES_DIR."""
        return replace(
            self,
            workspace=repository.root,
            readable=[*self.readable, *repository.git_elsewhere],
            writable=[*self.writable, self.workspace],
            env={**self.env, FILES_DIR: str(self.workspace)},
            repository=repository,
        )

    @property
    def guarded(self) -> Repository | None:
        """The repository, if the job can write to it."""
        inside = self.repository is not None and self.repository.root == self.workspace
        return self.repository if inside else None


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    stdout: str
    stderr: str
    # A sentence that names the limit which ended the job, if one did.
    stopped: str = ""
    timed_out: bool = False
    # Some of its processes were still running when it ended, and were killed.
    left_behind: bool = False

    @property
    def worked(self) -> bool:
        return self.exit_code == 0 and not self.stopped
