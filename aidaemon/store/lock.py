"""One daemon to a state folder. The kernel holds the lock, so a crash leaves none behind.

The locked file tells the command line where the daemon answers.
"""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from aidaemon.core.errors import AlreadyRunning, StorageError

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
        return (
            f"http://[{self.host}]:{self.port}"
            if ":" in self.host
            else f"http://{self.host}:{self.port}"
        )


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
    try:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = os.open(state_dir / FILE_NAME, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise _unusable(state_dir, error) from error

    def announce(endpoint: Endpoint | None) -> None:
        record = {
            "pid": os.getpid(),
            "transient": transient,
            "endpoint": endpoint and asdict(endpoint),
        }
        try:
            # Padded and written in place, so that a full disk can't stop a daemon from stopping.
            os.pwrite(file, json.dumps(record).ljust(os.fstat(file).st_size).encode(), 0)
        except OSError as error:
            raise _unusable(state_dir, error) from error

    try:
        deadline = time.monotonic() + _PATIENCE_SECS
        while not _try_lock(file, fcntl.LOCK_EX):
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
    try:
        file = os.open(state_dir / FILE_NAME, os.O_RDONLY)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _unusable(state_dir, error) from error
    try:
        return None if _try_lock(file, fcntl.LOCK_SH) else _read(file)
    finally:
        os.close(file)


def _try_lock(file: int, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _read(file: int) -> Holder:
    try:
        record = json.loads(os.pread(file, 65536, 0))
    except ValueError:
        return Holder(None, None)
    return Holder(
        record["pid"], record["endpoint"] and Endpoint(**record["endpoint"]), record["transient"]
    )


def _unusable(state_dir: Path, error: OSError) -> StorageError:
    return StorageError(
        f"The state folder {state_dir} can't be used: {error.strerror}. Run this as the user who "
        "owns it, check that the disk has room, or set another daemon.state_dir."
    )
