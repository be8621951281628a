"""One daemon to a state folder. The kernel holds the lock, so a crash leaves none behind.

The locked file tells the command line where the daemon answers.
"""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from aidaemon.core.errors import AlreadyRunning, StorageError
from aidaemon.core.files import try_lock

FILE_NAME = "daemon.lock"

# A command that only looks at the lock holds it for an instant.
_PATIENCE_SECS = 0.5


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    token: str = field(repr=False)

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}"


@dataclass(frozen=True)
class Holder:
    pid: int | None
    # None while the daemon is starting or stopping.
    endpoint: Endpoint | None
    # It is a command such as `ask`, which will soon be gone.
    transient: bool = False


Announce = Callable[[Endpoint | None], None]


@contextmanager
def hold(state_dir: Path, *, transient: bool = False) -> Iterator[Announce]:
    """Gives the function with which to announce the endpoint. May block for a moment."""
    with _explaining(state_dir):
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = os.open(state_dir / FILE_NAME, os.O_RDWR | os.O_CREAT, 0o600)

    def announce(endpoint: Endpoint | None) -> None:
        record = json.dumps(asdict(Holder(os.getpid(), endpoint, transient)))
        with _explaining(state_dir):
            # Padded and written in place, so that a full disk can't stop a daemon from stopping.
            os.pwrite(file, record.ljust(os.fstat(file).st_size).encode(), 0)

    try:
        deadline = time.monotonic() + _PATIENCE_SECS
        while not try_lock(file):
            if time.monotonic() > deadline:
                raise AlreadyRunning(
                    f"aidaemon is already running on {state_dir}, as process {_read(file).pid}. "
                    "Talk to it with `aidaemon chat`, stop it, or set another daemon.state_dir."
                )
            time.sleep(0.02)
        announce(None)
        yield announce
    finally:
        os.close(file)


def holder(state_dir: Path) -> Holder | None:
    path = state_dir / FILE_NAME
    with _explaining(state_dir), suppress(FileNotFoundError), path.open("rb") as file:
        return None if try_lock(file, fcntl.LOCK_SH) else _read(file.fileno())
    return None


def _read(file: int) -> Holder:
    try:
        record = json.loads(os.pread(file, 65536, 0))
    except ValueError:
        return Holder(None, None)
    return Holder(
        record["pid"], record["endpoint"] and Endpoint(**record["endpoint"]), record["transient"]
    )


@contextmanager
def _explaining(state_dir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"The state folder {state_dir} can't be used: {error.strerror}. Run this as the user "
            "who owns it, check that the disk has room, or set another daemon.state_dir."
        ) from error
