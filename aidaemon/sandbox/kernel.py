"""The Linux calls that the standard library lacks."""

import ctypes
import errno
import os
import struct

_libc = ctypes.CDLL(None, use_errno=True)

_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_CONTINUE, _SEIZE, _LISTEN = 7, 0x4206, 0x4208
_TRACE_NEW_TASKS, _KILL_ON_EXIT = 0b1110, 1 << 20
_EVENT_STOP, _SIGTRAP = 128, 5

# Landlock's rights. Each version of it knows a longer run of these bits.
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_MAKE_DEVICES, _DEVICE_IOCTL = 1 << 6 | 1 << 11, 1 << 15
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_IOCTL
_KNOWN_BITS = {1: 13, 2: 14, 3: 15, 4: 15}
_SCOPE_SOCKETS_AND_SIGNALS = 0b11
_BIND_TCP, _CONNECT_TCP = 1, 2
_PORTS_VERSION = 4

_SECCOMP = {"x86_64": 317, "aarch64": 277}
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 1 << 3, 1 << 5
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103

_NEW_MOUNTS, _ALL_SLAVES, _READ_ONLY_AGAIN = 0x20000, 1 << 19 | 1 << 14, 1 << 12 | 32 | 1

_NEW_USER, _NEW_NETWORK, _OWNER_OF_NAMESPACE = 0x10000000, 0x40000000, 0xB701
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
HERE, NO_FOLLOW, EMPTY_PATH, _CLONE_TREE, _FROM_EMPTY_PATH = -100, 0x100, 0x1000, 1, 4
_READ_ONLY_NO_SETUID_NO_DEVICES = 0b111


def _call(name: str, *arguments: "int | bytes | ctypes.Array[ctypes.c_char] | None") -> int:
    words = (ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)
    result: int = getattr(_libc, name)(*words)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


def hold_links(links: list[str]) -> None:
    """Mounts each on itself, so that it can't be replaced. bubblewrap would follow it instead."""
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_USER | _NEW_MOUNTS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:  # noqa: PTH123
            file.write(text)
    # bubblewrap would set these itself, by the link's path.
    flags = struct.pack("4Q", _READ_ONLY_NO_SETUID_NO_DEVICES, 0, 0, 0)
    for link in map(os.fsencode, links):
        mount = _call("syscall", _OPEN_TREE, HERE, link, _CLONE_TREE | NO_FOLLOW)
        _call("syscall", _MOUNT_SETATTR, mount, b"", EMPTY_PATH, flags, len(flags))
        _call("syscall", _MOVE_MOUNT, mount, b"", HERE, link, _FROM_EMPTY_PATH)
        os.close(mount)


def adopt_orphans() -> None:
    _call("prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def trace(pid: int) -> None:
    """Makes each fork below `pid` wait for `resume`, and all of them die if we do."""
    _call("ptrace", _SEIZE, pid, 0, _TRACE_NEW_TASKS | _KILL_ON_EXIT)


def is_fork(status: int) -> bool:
    return status >> 16 not in (0, _EVENT_STOP)


def resume(pid: int, status: int) -> None:
    """Lets a traced task go on as it would have untraced."""
    event, number = status >> 16, os.WSTOPSIG(status)
    suspended = event == _EVENT_STOP and number != _SIGTRAP
    try:
        _call("ptrace", _LISTEN if suspended else _CONTINUE, pid, 0, 0 if event else number)
    except ProcessLookupError:
        return


def enter_network_of(pid: int) -> None:
    """With every right in it, as the maker of the user namespace that owns it."""
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    owner = _call("ioctl", network, _OWNER_OF_NAMESPACE)
    if os.fstat(owner).st_ino != os.stat("/proc/self/ns/user").st_ino:  # noqa: PTH116
        _call("setns", owner, _NEW_USER)
    _call("setns", network, _NEW_NETWORK)


def drop_privileges() -> None:
    """For good: not even root gets its capabilities back by running a program."""
    _call("prctl", _SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def protect_devices() -> None:
    """Root owns /dev/null and the like, and could change their modes from inside bubblewrap."""
    _call("unshare", _NEW_MOUNTS)
    _call("mount", None, b"/", None, _ALL_SLAVES, None)
    _call("mount", None, b"/dev", None, _READ_ONLY_AGAIN, None)


def filter_calls(program: bytes) -> int:
    """Returns the descriptor on which the calls that it holds back arrive."""
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    number = _SECCOMP[os.uname().machine]
    try:
        return _call("syscall", number, _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, header)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    # Before Linux 5.19, a signal can interrupt a call that is being answered.
    return _call("syscall", number, _SET_FILTER, _NEW_LISTENER, header)


def held_call(listener: int) -> tuple[int, int, int, list[int]]:
    """Its ticket, thread, number and arguments."""
    notice = ctypes.create_string_buffer(80)
    _call("ioctl", listener, _RECEIVE, notice)
    ticket, pid, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice.raw)
    return ticket, pid, number, arguments


def release_call(listener: int, ticket: int, error: int = 0, go_on: bool = False) -> None:
    try:
        _call("ioctl", listener, _SEND, struct.pack("QqiI", ticket, 0, -error, go_on))
    except FileNotFoundError:
        return  # The caller no longer waits.


def hand_over(listener: int, ticket: int, ours: int, theirs: int, flags: int) -> None:
    """Puts one of our descriptors in the place of one of the caller's."""
    _call("ioctl", listener, _ADD_DESCRIPTOR, struct.pack("QIIII", ticket, 1, ours, theirs, flags))


def set_times(path: str, times: bytes | None) -> None:
    """Unlike `os.utime`, it takes the values for "now" and "as it is"."""
    _call("utimensat", HERE, path.encode(), times, 0)


def landlock_version() -> int:
    return _call("syscall", _CREATE_RULESET, 0, 0, 1)


def landlock(version: int, paths: dict[str, bool]) -> None:
    """Shuts this process out of all but `paths`, and out of those marked False for writing.

    Where this version can, also out of TCP: the warden connects it to the proxy.
    """
    known = (1 << _KNOWN_BITS.get(version, 16)) - 1
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if version >= 6 else 0
    tcp = _BIND_TCP | _CONNECT_TCP if version >= _PORTS_VERSION else 0
    attributes = struct.pack("QQQ", known, tcp, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for path, writable in paths.items():
        try:
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except (FileNotFoundError, PermissionError):
            continue
        rights = known & ~_MAKE_DEVICES if writable else _READ
        if not os.path.isdir(handle):  # noqa: PTH112
            rights &= _ON_FILES
        _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
        os.close(handle)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
