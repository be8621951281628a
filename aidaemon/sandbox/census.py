"""Finds the processes that descend from this one, and measures what they take."""

# pathlib is too slow to import in the warden.
# ruff: noqa: PTH116, PTH123, PTH208

import _thread
import os
import time

from aidaemon.core import trees
from aidaemon.core.reserve import spare
from aidaemon.sandbox.plan import JobPlan

_FASTEST_BYTES_PER_SEC = 4e9
_SHORTEST_SECS = 0.001
# Times as long as the last measuring took.
_REST, _BACKGROUND_REST = 10, 200
_LISTENING = b"0A"


class Census:
    """Made before the first child, so that the machine's other processes are never read."""

    def __init__(self) -> None:
        self._strangers = _everyone() - {os.getpid()} | {0}
        self._ours = {os.getpid()}

    def members(self) -> set[int]:
        alive = _everyone() | {0}
        self._strangers &= alive
        self._ours &= alive
        for pid in sorted(alive - self._strangers - self._ours):
            # One whose parent is still unknown is looked at again next time.
            parent = _numbers(pid, "status", b"PPid")
            if parent and parent[0] in self._ours:
                self._ours.add(pid)
            elif parent and parent[0] in self._strangers:
                self._strangers.add(pid)
        return self._ours - {os.getpid()}


def threads(pid: int) -> int:
    return sum(_numbers(pid, "status", b"Threads"))


def process_of(thread: int) -> int:
    return sum(_numbers(thread, "status", b"Tgid"))


def group(pid: int) -> int:
    return sum(_numbers(pid, "status", b"NSpgid"))


def _deleted_files(pids: set[int]) -> int:
    """The bytes in files that are open and have no name."""
    found = {}
    for pid in pids:
        for number in _names(f"/proc/{pid}/fd"):
            try:
                info = os.stat(f"/proc/{pid}/fd/{number}")
            except OSError:
                continue
            if not info.st_nlink:
                found[info.st_dev, info.st_ino] = 512 * info.st_blocks
    return sum(found.values())


def memory(pid: int) -> int:
    """Cheap, but counts the pages that a fork shares once for each process."""
    return 1024 * sum(_numbers(pid, "status", b"RssAnon", b"RssShmem", b"VmSwap"))


def memory_share(pid: int) -> int:
    shares = _numbers(pid, "smaps_rollup", b"Pss_Anon", b"Pss_Shmem", b"SwapPss")
    return 1024 * sum(shares) if len(shares) == 3 else memory(pid)


def listening() -> set[int]:
    """The TCP ports in this process's network."""
    ports = set()
    for table in {"tcp", "tcp6"} & set(_names("/proc/self/net")):
        with open(f"/proc/self/net/{table}", "rb") as rows:
            for _, local, _, state, *_ in map(bytes.split, rows):
                if state == _LISTENING:
                    ports.add(int(local.rpartition(b":")[2], 16))
    return ports


def _everyone() -> set[int]:
    return {int(name) for name in _names("/proc") if name.isdigit()}


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _numbers(pid: int, file: str, *keys: bytes) -> list[int]:
    try:
        with open(f"/proc/{pid}/{file}", "rb", buffering=0) as source:
            text = source.read()
    except OSError:
        return []
    found = (text.partition(b"\n" + key + b":")[2] for key in keys)
    return [int(rest.split(maxsplit=1)[0]) for rest in found if rest]


class DiskMeter:
    """Free space is quick to read. Folders are not, so a thread measures those."""

    def __init__(self, plan: JobPlan, tick_secs: float) -> None:
        self.pids: set[int] = set()
        self._plan = plan
        self._tick_secs = tick_secs
        self._over = ""
        self._room = self._check()
        self._spare = self._spare_now()
        self._floor = min(0, self._spare) - plan.slack
        _thread.start_new_thread(self._measure, ())

    def exceeded(self) -> str:
        self._spare = self._spare_now()
        return self._over or ("reserve" if self._spare < self._floor else "")

    def pause(self) -> float:
        """Too short for a job to use up what is left."""
        secs = min(self._room, self._spare - self._floor) / _FASTEST_BYTES_PER_SEC
        return max(_SHORTEST_SECS, min(secs, self._tick_secs))

    def _spare_now(self) -> int:
        found = []
        for disk in self._plan.disks:
            try:
                found.append(spare(disk, self._plan.reserves))
            except OSError:
                continue  # A job on the host may have removed it.
        return min(found, default=0)

    def _measure(self) -> None:
        plan, due, before = self._plan, 0.0, self._spare
        while not self._over:
            time.sleep(self.pause())
            began = time.monotonic()
            if began < due and before - self._spare < self._room:
                continue
            before = self._spare
            for folder in plan.sizes:
                unnamed = _deleted_files(self.pids) if folder == plan.scratch else 0
                plan.sizes[folder] = trees.size(folder) + unnamed
            self._room = self._check()
            due = began + (time.monotonic() - began) * (
                _BACKGROUND_REST if plan.background else _REST
            )

    def _check(self) -> int:
        room, name = min(
            (most - sum(self._plan.sizes[folder] for folder in folders), name)
            for name, folders, most in self._plan.ceilings
        )
        self._over = name if room < 0 else ""
        return room
