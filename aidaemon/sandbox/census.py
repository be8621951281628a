"""Finds and measures the processes that descend from this one."""

# pathlib is too slow to import in the warden.
# ruff: noqa: PTH116, PTH123, PTH208

import os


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


def deleted_files(pids: set[int]) -> int:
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
