"""Tells, at once and without a scan, where the skill folders may have changed."""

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

    Without inotify, or past its limit on watches, the answer is always everywhere.
    """

    def __init__(self, roots: Sequence[Path], *, watching: bool) -> None:
        self._roots = roots
        self._targets: list[tuple[int, int] | None] = []
        self._assumed: set[str] = set()
        self._trusted_until = 0.0
        # By watch. Links can give a folder several paths.
        self._folders: dict[int, tuple[str, ...]] = {}
        self._inotify = None
        if watching and sys.platform == "linux":
            from inotify_simple import INotify, flags

            self._mask = sum(flags[name] for name in _EVENTS.split())
            self._ended, self._overflowed = flags.IGNORED, flags.Q_OVERFLOW
            try:
                self._inotify = INotify(nonblocking=True)
            except OSError as error:
                self._give_up(error)

    def take(self) -> set[str]:
        """The paths at or beneath which something may have changed. Each change is told once."""
        targets = [identity(root) for root in self._roots]
        if self._inotify is None or targets != self._targets:
            self.assume_changed()
        for watch, kind, _, name in self._inotify.read(timeout=0) if self._inotify else ():
            if kind & self._overflowed:
                self.assume_changed()
            for folder in self._folders.get(watch, ()):
                self._assumed.add(os.path.join(folder, name) if name else folder)  # noqa: PTH118
            if kind & self._ended:
                self._folders.pop(watch, None)
        changed, self._assumed, self._targets = self._assumed, set(), targets
        return changed

    def assume_changed(self, *paths: Path | str) -> None:
        """Without `paths`, everything."""
        self._assumed.update(map(str, paths or self._roots))
        if not paths:
            self._trusted_until = time.monotonic() + _TRUST_SECS

    def take_doubt(self) -> bool:
        """Whether it is time to look for what inotify has missed. A yes is given once."""
        if doubted := time.monotonic() >= self._trusted_until:
            self._trusted_until = time.monotonic() + _TRUST_SECS
        return doubted

    def watch(self, folder: str) -> None:
        if self._inotify is None:
            return
        try:
            watch = self._inotify.add_watch(folder, self._mask)
        except (FileNotFoundError, PermissionError):
            # The scan reports it, and the watch on its parent sees it mended.
            return
        except OSError as error:
            self._give_up(error)
            return
        if folder not in (known := self._folders.get(watch, ())):
            self._folders[watch] = (*known, folder)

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


def identity(path: Path | str) -> tuple[int, int] | None:
    try:
        info = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return info.st_dev, info.st_ino
