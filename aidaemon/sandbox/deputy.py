"""Answers the calls that Landlock has no rule for. The filter holds each back for the warden.

What a call points to in the job's memory can change after a check. So such a call is never let
through: the warden makes it, on the very file or address that it has checked.
"""

# pathlib is too slow to import in the warden.
# ruff: noqa: PTH101, PTH115, PTH123

import _socket
import errno
import os
import stat
import struct

from aidaemon.sandbox import census, kernel
from aidaemon.sandbox.kernel import EMPTY_PATH, HERE, NO_FOLLOW
from aidaemon.sandbox.plan import JobPlan

_MAX_PATH = 4096
_LOOPBACK = bytes([127, 0, 0, 1])
_CONNECT_SECS = 2

# What each argument is: a Descriptor, a Path, Flags, or part of the new value. "l" spares a link.
_ON_FILES = {
    "chmod": "p.",
    "fchmod": "d.",
    "fchmodat": "dp.",
    "fchmodat2": "dp.f",
    "chown": "p..",
    "lchown": "l..",
    "fchown": "d..",
    "fchownat": "dp..f",
    "utime": "p.",
    "utimes": "p.",
    "futimesat": "dp.",
    "utimensat": "dp.f",
}
# Their first argument has this value when the second is one process.
_ONE_PROCESS = {"setpriority": 0, "ioprio_set": 1}


def answer(listener: int, plan: JobPlan, family: census.Census) -> None:
    try:
        ticket, pid, number, arguments = kernel.held_call(listener)
    except OSError:
        return  # A signal has interrupted it.
    name, error = plan.held_calls[number], 0
    try:
        if name in _ON_FILES:
            _change(pid, name, arguments, plan)
        elif name == "connect":
            _connect(listener, ticket, pid, arguments, plan.proxy_port)
        else:
            _check_target(name, arguments, family)
            kernel.release_call(listener, ticket, go_on=True)
            return
    except OSError as failure:
        error = failure.errno or errno.EIO
    except (OverflowError, struct.error):
        error = errno.EFAULT
    kernel.release_call(listener, ticket, error)


def _change(pid: int, name: str, arguments: list[int], plan: JobPlan) -> None:
    kinds = list(zip(_ON_FILES[name], arguments, strict=False))
    given, values = dict(kinds), [value for kind, value in kinds if kind == "."]
    flags = NO_FOLLOW if "l" in given else given.get("f", 0)
    file = _open(pid, _int(given.get("d", HERE)), given.get("p", given.get("l", 0)), flags)
    try:
        pinned = f"/proc/self/fd/{file}"
        real, mode = os.readlink(pinned), os.fstat(file).st_mode
        assert plan.landlock
        own = (path for path, writable in plan.landlock[1].items() if writable)
        if stat.S_ISCHR(mode) or not any(f"{real}/".startswith(f"{path}/") for path in own):
            raise OSError(errno.EPERM, "not the job's own")
        if "chmod" in name:
            if stat.S_ISLNK(mode):
                raise OSError(errno.EOPNOTSUPP, "a link has no mode")
            os.chmod(pinned, values[0] & 0o7777)
        elif "chown" in name:
            os.chown(pinned, *map(_int, values))
        else:
            kernel.set_times(pinned, _times(pid, name, values[0]))
    finally:
        os.close(file)


def _open(pid: int, folder: int, address: int, flags: int) -> int:
    """The file that the job means."""
    start = f"/proc/{pid}/cwd" if folder == HERE else f"/proc/{pid}/fd/{folder}"
    path, ended, _ = _read(pid, address, _MAX_PATH).partition(b"\0") if address else (b"", b"", b"")
    if address and not (ended and (path or flags & EMPTY_PATH)):
        raise OSError(errno.ENOENT if ended else errno.ENAMETOOLONG, "no path")
    if not path:
        return os.open(start, os.O_PATH)
    for itself, meant in (
        (b"/proc/self/", b""),
        (b"/proc/thread-self/", b""),
        (b"/dev/fd/", b"fd/"),
    ):
        if path.startswith(itself):
            path = b"/proc/%d/%b%b" % (pid, meant, path.removeprefix(itself))
    base = os.open("/" if path.startswith(b"/") else start, os.O_PATH)
    try:
        return os.open(path, os.O_PATH | (os.O_NOFOLLOW if flags & NO_FOLLOW else 0), dir_fd=base)
    finally:
        os.close(base)


def _times(pid: int, name: str, address: int) -> bytes | None:
    """As utimensat takes them."""
    if not address:
        return None
    if name == "utime":
        read, changed = struct.unpack("2q", _read(pid, address, 16))
        return struct.pack("4q", read, 0, changed, 0)
    times, scale = struct.unpack("4q", _read(pid, address, 32)), 1 if name == "utimensat" else 1000
    return struct.pack("4q", times[0], times[1] * scale, times[2], times[3] * scale)


def _connect(listener: int, ticket: int, pid: int, arguments: list[int], port: int) -> None:
    """Only to the proxy. A connected socket takes the place of the job's own."""
    number, address = _int(arguments[0]), _read(pid, arguments[1], min(arguments[2], 24))
    family = struct.unpack_from("H", address)[0]
    if family == _socket.AF_INET and address[4:8] == _LOOPBACK:
        host = "127.0.0.1"
    elif family == _socket.AF_INET6 and address[8:] == bytes(10) + b"\xff\xff" + _LOOPBACK:
        host = "::ffff:127.0.0.1"
    else:
        host = ""
    if not (host and port and address[2:4] == port.to_bytes(2)):
        raise OSError(errno.EACCES, "not the proxy")
    with open(f"/proc/{pid}/fdinfo/{number}", "rb") as file:
        flags = int(file.read().partition(b"flags:")[2].split()[0], 8)
    connected = _socket.socket(family)
    try:
        connected.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
        connected.settimeout(_CONNECT_SECS)
        connected.connect((host, port))
        connected.setblocking(not flags & os.O_NONBLOCK)
        kernel.hand_over(listener, ticket, connected.fileno(), number, flags & os.O_CLOEXEC)
    finally:
        connected.close()


def _check_target(name: str, arguments: list[int], family: census.Census) -> None:
    """Of a signal or a priority. Zero is the caller, or its group."""
    target = _int(arguments[name in _ONE_PROCESS])
    if name in _ONE_PROCESS and _int(arguments[0]) != _ONE_PROCESS[name]:
        ours = False
    elif target < -1 and name == "kill":
        os.kill(target, 0)
        ours = -target in map(census.group, family.members())
    elif target > 0:
        os.kill(target, 0)
        ours = census.process_of(target) in family.members()
    else:
        ours = target == 0
    if not ours:
        raise OSError(errno.EPERM, "not the job's own")


def _read(pid: int, address: int, count: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), count, address)


def _int(register: int) -> int:
    return (register + 2**31) % 2**32 - 2**31
