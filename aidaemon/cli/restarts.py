"""Has systemd give up on a failure that will last, and wait longer each time for any other."""

import errno
import json
import logging
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from aidaemon.cli.logs import set_up_logging
from aidaemon.cli.notifier import Notifier
from aidaemon.core.backoff import Backoff
from aidaemon.core.errors import AidaemonError, ConfigError
from aidaemon.core.secrets import Redactor
from aidaemon.store.migrate import NewerFormat

log = logging.getLogger(__name__)

# The first wait is the units' RestartSec. Only since version 254 can systemd lengthen it.
BACKOFF = Backoff(first_secs=5, longest_secs=300)
# A daemon that ran for this long had started well.
_STEADY_SECS = 60
_LASTING_ERRNOS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EISDIR)
_LASTING_IN_SQLITE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_READONLY")


@dataclass(frozen=True)
class _Attempt:
    """The last start. It is written beforehand, so one that is killed counts too."""

    in_a_row: int = 0
    at: float = 0
    cause: str = ""


@contextmanager
def supervised() -> Iterator[Notifier]:
    """Around all of `aidaemon run`. Without systemd it changes nothing."""
    notifier = Notifier.from_environment()
    if not notifier.address:
        yield notifier
        return
    set_up_logging("info", Redactor())
    # systemd keeps this folder from one restart to the next.
    folder = os.environ.get("RUNTIME_DIRECTORY", "").split(":")[0]
    file = Path(folder, "last-start.json") if folder else None
    last = _recent(file)
    _hold_back(last, file, notifier)
    _keep(file, attempt := _Attempt(last.in_a_row + 1, time.monotonic()))
    try:
        yield notifier
    except Exception as error:
        expected = isinstance(error, AidaemonError)
        # Every user can read a unit's status, and a stray error's text might hold a secret.
        cause = str(error) if expected else f"{type(error).__name__}, which is a bug. See the log."
        log.error("%s", cause, exc_info=not expected)
        notifier.failed(cause)
        _keep(file, replace(attempt, cause=cause))
        raise SystemExit(os.EX_CONFIG if _will_last(error) else 1) from error
    _keep(file, _Attempt())


def _will_last(error: BaseException) -> bool:
    """Until a person mends it. A port that is taken, or a full disk, may be free later."""
    return (
        isinstance(error, ConfigError | NewerFormat)
        or getattr(error, "errno", None) in _LASTING_ERRNOS
        or getattr(error, "sqlite_errorname", "").startswith(_LASTING_IN_SQLITE)
        or (error.__cause__ is not None and _will_last(error.__cause__))
    )


def _hold_back(last: _Attempt, file: Path | None, notifier: Notifier) -> None:
    def stop(*_: object) -> None:
        # Whoever starts it next need not wait.
        _keep(file, _Attempt())
        raise SystemExit

    if last.in_a_row < 2:
        return
    secs = BACKOFF.after(last.in_a_row) - BACKOFF.first_secs
    usual = signal.signal(signal.SIGTERM, stop)
    log.warning("It has failed %d times in a row, so it waits %d s first", last.in_a_row, secs)
    notifier.failed(last.cause or "It was killed soon after it started.", waiting_secs=secs)
    time.sleep(secs)
    signal.signal(signal.SIGTERM, usual)


def _recent(file: Path | None) -> _Attempt:
    with suppress(OSError, ValueError, TypeError):
        last = _Attempt(**json.loads(file.read_bytes())) if file else _Attempt()
        if time.monotonic() - last.at < _STEADY_SECS:
            return last
    return _Attempt()


def _keep(file: Path | None, attempt: _Attempt) -> None:
    if file:
        with suppress(OSError):  # Then the next start comes sooner, which is no reason to fail.
            file.write_text(json.dumps(asdict(attempt)))
