"""Tells systemd how the daemon is doing. Without systemd it does nothing."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass

from aidaemon.core.text import one_line

log = logging.getLogger(__name__)

# What the status starts with once the daemon has failed.
FAILED = "Failed: "

_LOOK_SECS = 10
# The units' TimeoutStartSec.
_START_SECS = 180


@dataclass(frozen=True)
class Notifier:
    address: str = ""
    watchdog_secs: float = 0

    @classmethod
    def from_environment(cls) -> "Notifier":
        """Takes the variables away, so that no child process speaks for the daemon."""
        address = os.environ.pop("NOTIFY_SOCKET", "")
        microseconds = os.environ.pop("WATCHDOG_USEC", "")
        ours = os.environ.pop("WATCHDOG_PID", "") in ("", str(os.getpid()))
        return cls(address, int(microseconds) / 1e6 if ours and microseconds.isdecimal() else 0)

    def ready(self, status: str) -> None:
        self._send("READY=1", _status(status))

    def reloading(self) -> None:
        now = time.monotonic_ns() // 1000
        self._send("RELOADING=1", f"MONOTONIC_USEC={now}", _status("Reloading"))

    def stopping(self) -> None:
        self._send("STOPPING=1", _status("Stopping"))

    def failed(self, cause: str, waiting_secs: float = 0) -> None:
        """`waiting_secs` is how long it is until this process tries again."""
        patience = f"EXTEND_TIMEOUT_USEC={int((waiting_secs + _START_SECS) * 1e6)}"
        self._send(_status(FAILED + cause), *([patience] if waiting_secs else []))

    async def keep_watch(self, stalled: Callable[[], str | None], say: Callable[[], str]) -> None:
        """It runs on the daemon's own loop, so a blocked loop starves the watchdog too."""
        said = ""
        while self.address:
            if (status := say()) != said:
                self._send(_status(said := status))
            if self.watchdog_secs and stalled() is None:
                self._send("WATCHDOG=1")
            await asyncio.sleep(min(self.watchdog_secs / 4 or _LOOK_SECS, _LOOK_SECS))

    def _send(self, *lines: str) -> None:
        if not self.address:
            return
        address = f"\0{self.address[1:]}" if self.address.startswith("@") else self.address
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                # Its queue is full only for a moment, and a lost READY would be fatal.
                sender.settimeout(1)
                sender.sendto("\n".join(lines).encode(errors="replace"), address)
        except OSError as error:
            log.warning("systemd can't be reached at %s: %s", self.address, error)


def _status(text: str) -> str:
    return f"STATUS={one_line(text, 1000)}"
