"""Tells, at once and without a scan, whether the skill folders may have changed."""

import logging
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

log = logging.getLogger(__name__)

# inotify misses changes that another machine makes to a shared folder.
_TRUST_SECS = 300
_EVENTS = "CREATE DELETE MODIFY ATTRIB MOVED_FROM MOVED_TO MOVE_SELF DELETE_SELF"


class Changes:
    """The kernel queues an event as a write happens, so an edit is seen by the very next message.

    Without inotify, or past its limit on watches, the answer is always yes.
    """

    def __init__(self, roots: Sequence[Path], *, watching: bool) -> None:
        self._roots = roots
        self._targets: list[tuple[int, int] | None] = []
        self._trusted_until = 0.0
        self._inotify = None
        if watching and sys.platform == "linux":
            from inotify_simple import INotify, flags

            self._mask = sum(flags[name] for name in _EVENTS.split())
            try:
                self._inotify = INotify(nonblocking=True)
            except OSError as error:
                self._give_up(error)

    def take(self) -> bool:
        """Whether to scan now. A yes is given once for each change."""
        targets = [identity(root) for root in self._roots]
        changed = (
            self._inotify is None
            or bool(self._inotify.read(timeout=0))
            or targets != self._targets
            or time.monotonic() >= self._trusted_until
        )
        if changed:
            self._targets, self._trusted_until = targets, time.monotonic() + _TRUST_SECS
        return changed

    def assume_changed(self) -> None:
        self._trusted_until = 0.0

    def watch(self, folder: str) -> None:
        if self._inotify is None:
            return
        try:
            self._inotify.add_watch(folder, self._mask)
        except (FileNotFoundError, PermissionError):
            # The scan reports it, and the watch on its parent sees it mended.
            return
        except OSError as error:
            self._give_up(error)

    def close(self) -> None:
        if self._inotify is not None:
            self._inotify.close()
            self._inotify = None

    def _give_up(self, error: OSError) -> None:
        log.warning(
            "Skill folders can't be watched (%s), so each message rescans them. To avoid that, "
            "raise the sysctls fs.inotify.max_user_watches and max_user_instances.",
            error.strerror,
        )
        self.close()


def identity(path: Path) -> tuple[int, int] | None:
    try:
        info = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return info.st_dev, info.st_ino
