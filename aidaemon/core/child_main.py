"""The program that `children` starts. It imports little, so that a child starts fast and small."""

import json
import os
import pickle
import pkgutil
import re
import resource
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec, module_from_spec
from queue import SimpleQueue
from typing import Any, BinaryIO

from aidaemon.core.errors import AidaemonError

# Where `main` moves the real stdout, so that whatever libraries print goes to the log.
_TO_DAEMON = 3
_sending = threading.Lock()
_received: SimpleQueue[Any] = SimpleQueue()


def send(value: object) -> None:
    """Tell the daemon something before returning: JSON's types, and dataclasses of them."""
    _write({"value": value})


def receive() -> Any:
    """The next value that the daemon sends."""
    return _received.get()


def limit(memory_bytes: int, cpu_secs: int) -> None:
    """Bound this process for the rest of its life, and have it leave no core dump."""
    limits = {
        resource.RLIMIT_AS: memory_bytes,
        resource.RLIMIT_CPU: cpu_secs,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in limits.items():
        with suppress(ValueError, OSError):  # It is lower already, or this system lacks it.
            resource.setrlimit(kind, (most, most))


def main() -> None:
    os.dup2(1, _TO_DAEMON, inheritable=False)
    os.dup2(2, 1)
    # A feature's `__init__` imports the whole engine, which would treble the time to start.
    feature = re.match(r"aidaemon\.features\.\w+", sys.argv[1])
    if feature and (spec := find_spec(feature[0])):
        sys.modules[spec.name] = module_from_spec(spec)
    # Not sys.stdin: a thread that holds its lock aborts the interpreter's shutdown.
    pipe = os.fdopen(0, "rb", closefd=False)
    arguments = pickle.load(pipe)
    threading.Thread(target=_listen, args=[pipe], daemon=True).start()
    try:
        send(pkgutil.resolve_name(sys.argv[1])(*arguments))
    except AidaemonError as error:
        _write({"error": str(error)})


def _write(message: dict[str, object]) -> None:
    with _sending, open(_TO_DAEMON, "w", closefd=False) as pipe:
        pipe.write(json.dumps(message, default=vars) + "\n")


def _listen(pipe: BinaryIO) -> None:
    try:
        while True:
            _received.put(pickle.load(pipe))
    finally:
        os._exit(0)  # The pipe has closed: the daemon has gone.


if __name__ == "__main__":
    # Or the function would import a second copy, with a queue that nothing fills.
    sys.modules["aidaemon.core.child_main"] = sys.modules[__name__]
    main()
